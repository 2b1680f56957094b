"""Where the package and the course's files are, in a checkout or a wheel."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
IS_CHECKOUT = not (PACKAGE / "_course").is_dir()
ROOT = PACKAGE.parents[1] if IS_CHECKOUT else PACKAGE / "_course"
