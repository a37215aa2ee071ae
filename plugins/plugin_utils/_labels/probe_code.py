"""The code that npu_detect runs on a host."""

from pathlib import Path

_FOLDER = Path(__file__).parents[2] / "module_utils"
# Each comes after those that it imports. The last one has the function `result`.
_FILES = (
    "_host/machine",
    *(f"_npu/{name}" for name in ("products", "pci", "smi", "smi_output", "evidence", "facts", "host")),
)

# Each module's name on the host, and its text.
SOURCES = [(f"npuops.{name.replace('/', '.')}", (_FOLDER / f"{name}.py").read_text("utf-8")) for name in _FILES]
