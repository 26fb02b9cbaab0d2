"""Numbers and text as R prints and sorts them, since level and column names are made of both."""

import math
import unicodedata

import numpy as np

from survkit.arrays import Floats
from survkit.numerics.whole import all_whole

EXACT_INTEGERS = 2.0**53
SYMBOLS = "\t\n\r _-\u2013\u2014,;:!?.'\"()[]{}@*/\\&#%`^\u00b0+\u00b1<=>|~\u2264\u2265$"
SYMBOL_RANKS = {ord(symbol): rank for rank, symbol in enumerate(SYMBOLS)}
# Letters that Unicode does not decompose, but that English dictionaries file under these.
FILED_UNDER = str.maketrans({"ø": "o\u0338", "ł": "l\u0338", "đ": "d\u0338", "æ": "ae", "œ": "oe"})


def number_label(number: float) -> str:
    """Print 15 significant digits, in fixed notation unless scientific is shorter."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Inf" if number > 0 else "-Inf"
    if number == 0:
        return "0"
    mantissa, _, exponent = f"{number:.14e}".partition("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(len(mantissa.partition(".")[2]) - int(exponent), 0)
    return min(f"{number:.{decimals}f}", f"{mantissa}e{exponent}", key=len)


def level_label(number: float) -> str:
    """Print whole numbers in full, as R prints integers, so that storage never changes a label."""
    is_whole = number.is_integer() and abs(number) <= EXACT_INTEGERS
    return str(int(number)) if is_whole else number_label(number)


def level_labels(numbers: Floats) -> list[str]:
    """Return each number's `level_label`. Those of identifiers, which are many, take no loop."""
    if all_whole(numbers) and (abs(numbers) <= EXACT_INTEGERS).all():
        return list(map(str, numbers.astype(np.int64).tolist()))
    return list(map(level_label, numbers.tolist()))


def collation_key(text: str) -> tuple[str, list[str], str]:
    """Order text as an English locale does: by symbol, digit or letter, then accent, then case."""
    if text.isascii():
        return text.lower().translate(SYMBOL_RANKS), [], text.swapcase()
    letters, accents = "", list[str]()
    for character in unicodedata.normalize("NFKD", text.casefold()).translate(FILED_UNDER):
        if unicodedata.combining(character) and accents:
            accents[-1] += character.replace("\u0301", "\u02ff")  # acute comes before grave
            continue
        accents.append("")
        is_ranked = character.isalnum() or character in SYMBOLS
        # Any other symbol follows the ranked ones, and "/" is the last character before "0".
        letters += character.translate(SYMBOL_RANKS) if is_ranked else "/" + character
    return letters, accents, text.swapcase()
