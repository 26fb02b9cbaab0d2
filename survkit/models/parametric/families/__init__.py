"""Distributions of event times, as plug-in objects for the likelihood engine.

A new one is a new file here. It calls `register` if `dist=` is to know it by name.
"""

from importlib import import_module
from pkgutil import iter_modules

from survkit.models.parametric.families.base import Family
from survkit.models.parametric.families.catalogue import r_family, stata_family
from survkit.models.parametric.families.location_scale import LocationScale
from survkit.models.parametric.families.piecewise import Piecewise
from survkit.models.parametric.families.royston_parmar import RoystonParmar

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["Family", "LocationScale", "Piecewise", "RoystonParmar", "r_family", "stata_family"]
