"""Cox models of the transitions between states, of which competing risks are a special case."""

# This registers its types of prediction and residual.
from survkit.models.multistate import handlers

__all__ = ["handlers"]
