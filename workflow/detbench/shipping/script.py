"""detect.py, which holds only the branches that its model needs, and the code that goes with it."""

import importlib
import inspect
import re
from pathlib import Path

import jinja2
import msgspec

from detbench.base.digests import file_sha256
from detbench.base.errors import UserError
from detbench.models.card import Card
from detbench.runtimes import Backend
from detbench.shipping.recipe import COPIED_DECODER, ShippedRecipe, decoder_file

SCRIPT, PARTS = "detect.py", "detector_parts"
TEMPLATES = Path(__file__).parent / "templates"
# These need only NumPy and OpenCV, and are copied as they are.
FOR_THE_COMMAND = ("shipping.command_line", "data.images.frames")
FOR_A_DECODER = ("models.detections", "geometry.shapes", "geometry.tasks")
FOR_NMS = (*FOR_A_DECODER, "models.outputs.nms", "geometry.boxes", "geometry.neighbours", "geometry.rotated")
FOR_SHAPES = (*FOR_NMS, "models.outputs.shapes", "geometry.keypoints", "geometry.masks", "geometry.rle")
FOR_TILES = (*FOR_NMS, "models.inputs.tiles", "models.outputs.tile_merging", "base.errors", "data.images.pixels")


def _without_detbench(source: str) -> str:
    return re.sub(r"^(\s*from )detbench\.", rf"\1{PARTS}.", source, flags=re.MULTILINE)


def _own_code(card: Card, main: Path) -> dict[str, str]:
    """The user's decoder, and the files beside it that it imports."""
    files = {}
    for path, sha256 in ((Path(name), sha256) for name, sha256 in card.code.items()):
        if not path.is_file() or file_sha256(path) != sha256:
            raise UserError(f"{path} has changed since the model was measured with it. Run the config again.")
        if path.suffix == ".py" and path.is_relative_to(main.parent):
            name = f"{COPIED_DECODER}.py" if path == main else str(path.relative_to(main.parent))
            files[name] = _without_detbench(path.read_text("utf-8"))
    return files


def write_script(folder: Path, recipe: ShippedRecipe, card: Card, backend: Backend) -> None:
    """No name of the user's goes into the script: it reads them from recipe.json."""
    assert backend.standalone
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    loader = inspect.getsource(importlib.import_module(backend.standalone).load)
    files = _own_code(card, main) if (main := decoder_file(card)) else {}
    needs = {
        FOR_TILES: recipe.tile,
        FOR_SHAPES: recipe.has_shapes,
        FOR_A_DECODER: recipe.decoder,
        FOR_THE_COMMAND: True,
    }
    for module in (module for modules, is_needed in needs.items() if is_needed for module in modules):
        source = inspect.getsource(importlib.import_module(f"detbench.{module}"))
        files[f"{PARTS}/{module.replace('.', '/')}.py"] = _without_detbench(source)
    files[SCRIPT] = environment.get_template(f"{SCRIPT}.jinja").render(recipe=recipe, loader=loader, parts=PARTS)
    files["recipe.json"] = msgspec.json.format(msgspec.json.encode(recipe)).decode() + "\n"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
