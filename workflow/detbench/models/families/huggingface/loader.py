"""Hugging Face detectors, from a local folder. Code that comes with a checkpoint is never run."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from detbench.base.errors import UserError, require
from detbench.models.card import ModelSpec, Recipe
from detbench.models.families import resized
from detbench.models.families.class_names import class_names
from detbench.models.torch_source import TorchDetector

# How each model type scores a query. A softmax has a last class for "no object".
SCORING = {
    "detr": "softmax",
    "yolos": "softmax",
    "rt_detr": "sigmoid",
    "rt_detr_v2": "sigmoid",
    "d_fine": "sigmoid",
    "rf_detr": "sigmoid",
}
# As in their authors' evaluation: a softmax query gives its best class, and a sigmoid query every class.
LAYOUT = {"softmax": "best_class_queries", "sigmoid": "queries"}


class _Queries(nn.Module):
    """Gives corners in pixels of the tensor, then a probability for each class.

    Boxes are fractions of the image without its masked padding, unless the model was `trained_padded`: then
    it has learnt padding of zeros, and fractions of the whole tensor.
    """

    def __init__(self, model: nn.Module, scoring: str, trained_padded: bool) -> None:
        super().__init__()
        self.model = model
        self.scoring = scoring
        self.trained_padded = trained_padded

    def forward(self, images: Tensor, mask: Tensor | None = None) -> Tensor:
        whole = torch.ones_like(images[:, 0], dtype=torch.bool)
        if mask is None:
            mask = whole
        elif self.trained_padded:
            images = images * mask[:, None]
        masking = {} if self.model.config.model_type == "yolos" else {"pixel_mask": mask.long()}
        result = self.model(pixel_values=images, **masking)
        area = whole if self.trained_padded else mask
        size = torch.stack([area[:, 0].float().sum(dim=1), area[:, :, 0].float().sum(dim=1)], dim=1)[:, None]
        boxes, logits = result.pred_boxes.float(), result.logits.float()
        centre, half = boxes[..., :2] * size, boxes[..., 2:] * size / 2
        scores = logits.softmax(-1)[..., :-1] if self.scoring == "softmax" else logits.sigmoid()
        return torch.cat([centre - half, centre + half, scores], dim=-1)


def _model_type(folder: Path) -> str:
    """Read before the library sees the folder, which would put its own code in place of a model's."""

    def refuse_code(fields: dict[str, Any]) -> dict[str, Any]:
        for key, value in fields.items():
            # An attention implementation written `owner/name` is fetched from the hub and imported.
            if key == "auto_map" or ("_implementation" in key and "/" in str(value)):
                raise UserError(
                    f"{folder} asks for code of its own (`{key}`), which is never run. "
                    "If you trust it, build the model in a function and name that under `module`."
                )
        return fields

    try:
        config = json.loads((folder / "config.json").read_bytes(), object_hook=refuse_code)
    except (OSError, ValueError) as error:
        raise UserError(
            f"{folder} is not a folder with a readable config.json, as save_pretrained writes. "
            "For a checkpoint, set its `family`. An exported model must end in .onnx, .tflite, .xml or .engine."
        ) from error
    model_type = config.get("model_type")
    if model_type not in SCORING:
        raise UserError(
            f"{folder} holds a `{model_type}` model. Known types: {', '.join(SCORING)}. "
            "For another, build it in a function and name that under `module`."
        )
    return model_type


def _processor(transformers: Any, folder: Path) -> Any:
    try:
        return transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"{folder} has no usable preprocessor_config.json. Save the image processor beside the model."
        ) from error


def recipe_of(processor: Any, folder: Path = Path()) -> Recipe:
    unit = 1 / processor.rescale_factor if processor.do_rescale else 1.0
    mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else (0.0, 1.0)
    scaling: dict[str, Any] = {
        name: tuple((torch.tensor(values, dtype=torch.float64).expand(3) * unit).tolist())
        for name, values in (("mean", mean), ("std", std))
    }
    scaling["antialias"] = not type(processor).__name__.startswith("RfDetr")  # the one that turns it off
    size = processor.size
    if processor.do_resize and not processor.pad_size:
        if size.get("shortest_edge") and size.get("longest_edge"):
            scaling["rounding"] = "yolos" if type(processor).__name__.startswith("Yolos") else "detr"
            return Recipe("shortest_edge", size["shortest_edge"], size["longest_edge"], **scaling)
        if size.get("height") and size.get("width"):
            return Recipe("stretch", size["height"], size["width"], **scaling)
    # The library's fine-tuning examples fit the image into a box, and pad it with zeros after normalising.
    box = (size.get("max_height"), size.get("max_width"))
    padded = processor.do_pad and processor.pad_size
    if processor.do_resize and padded and box == (padded["height"], padded["width"]):
        return Recipe("top_left", box[0], box[1], rounding="down", **scaling)
    raise UserError(
        f"{folder}/preprocessor_config.json sizes images in a way that has no recipe. Give its `size` "
        "height and width, shortest_edge and longest_edge, or max_height and max_width equal to `pad_size`."
    )


def _read(transformers: Any, folder: Path) -> nn.Module:
    try:
        model, report = transformers.AutoModelForObjectDetection.from_pretrained(
            folder, trust_remote_code=False, weights_only=True, dtype=torch.float32, output_loading_info=True
        )
    except Exception as error:  # safetensors, pickle and the library each raise their own
        raise UserError(
            f"cannot load the weights in {folder} ({type(error).__name__}): they are missing or damaged, "
            "hold code, or do not fit config.json. Save the model again."
        ) from error
    if report["missing_keys"]:
        raise UserError(f"{folder} lacks weights such as {min(report['missing_keys'])}. Save the whole model.")
    return model


def _fix_positions(model: nn.Module, recipe: Recipe) -> None:
    """Resample RF-DETR's position table once, as its authors' export does: ONNX lacks that resampling."""
    (embeddings,) = (layer for layer in model.modules() if hasattr(layer, "interpolate_pos_encoding"))
    patches = (recipe.height // embeddings.patch_size) * (recipe.width // embeddings.patch_size)
    tokens = torch.empty(1, 1 + patches, embeddings.position_embeddings.shape[-1])
    table = embeddings.interpolate_pos_encoding(tokens, recipe.height, recipe.width)
    embeddings.register_buffer("fixed_positions", table.detach().clone(), persistent=False)
    embeddings.interpolate_pos_encoding = lambda *_: embeddings.fixed_positions


def load(spec: ModelSpec) -> TorchDetector:
    folder, size = Path(spec.weights_path), spec.image_size
    model_type = _model_type(folder)
    transformers = require("transformers", "transformers")
    native = resized(recipe_of(_processor(transformers, folder), folder), size)
    model = _read(transformers, folder)
    config = model.config

    fixed_size = bool(size) and native.resize != "shortest_edge"
    stride = max(getattr(config, "feat_strides", [1]))
    if getattr(config, "anchor_image_size", None) or getattr(config, "eval_size", None):
        fixed_size = True
    if model_type == "rf_detr":
        fixed_size, stride = True, config.backbone_config.patch_size * config.backbone_config.num_windows
        _fix_positions(model, native)
    if stride > 1 and native.resize == "shortest_edge":
        raise UserError(
            f"a {model_type} model needs sides that are multiples of {stride}. "
            f"Give `size` a height and width in {folder}/preprocessor_config.json."
        )

    scoring, trained_padded = SCORING[model_type], native.resize == "top_left"
    names, notes = class_names(spec, [name for _, name in sorted(config.id2label.items())], config.num_labels)
    return TorchDetector(
        _Queries(model, scoring, trained_padded),
        LAYOUT[scoring],
        names,
        native,
        fixed_size=fixed_size,
        takes_mask=model_type == "detr" or trained_padded,  # the others see padding as part of the image
        notes=notes,
        stride=stride,
    )
