"""Finding a backbone's weights. There is no fallback: it is these weights or an error."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from uqcore.backbones.record import FROM_TENSORS, PIXELS, Backbone, Classifier, Module, Transform
from uqcore.errors import UserError

FOLDER_VARIABLE = "UQCORE_WEIGHTS"


@dataclass(frozen=True)
class Model:
    """A backbone together with its weights: a local file, or a module."""

    backbone: Backbone
    file: Path | None
    weights_hash: str
    module: Module | None = None
    """In place of a file: the user's module, copied and ready to embed."""
    transform: Transform | None = None
    """In place of the backbone's preprocessing: from a picture to the module's input."""
    classifier: Classifier | None = None
    """The module's head, if it is kept."""
    notes: tuple[str, ...] = ()
    """What the user should know of how the module is run."""

    @property
    def is_network(self) -> bool:
        return self.backbone.architecture != PIXELS

    @property
    def key(self) -> str:
        return self.backbone.key(self.weights_hash)


def find_model(backbone: Backbone, download: bool = True) -> Model:
    """The backbone with its weights: the user's file, the weights folder's, or the hub's."""
    if backbone.architecture == PIXELS:
        return Model(backbone, None, "")
    file = _local_file(backbone) or _hub_file(backbone, download)
    weights_hash = hash_of(file)
    if backbone.architecture == FROM_TENSORS:
        from uqcore.backbones.loading.vit_size import with_size_of

        backbone = with_size_of(backbone, file)
    return Model(backbone, file, weights_hash)


def hash_of(file: Path) -> str:
    try:
        with file.open("rb") as opened:
            return hashlib.file_digest(opened, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"Cannot read the weights in {file}: {error.strerror}.") from error


def _local_file(backbone: Backbone) -> Path | None:
    folder = os.environ.get(FOLDER_VARIABLE)
    user_file = Path(backbone.weights) if backbone.weights else None
    if user_file and user_file.is_file():
        return user_file
    name = user_file.name if user_file else backbone.file
    in_folder = Path(folder, backbone.name, name) if folder else None
    if in_folder and in_folder.is_file():
        return in_folder
    if user_file:
        raise UserError(
            f"The weights of {backbone.name} are not at {user_file}. Correct the path, or put the "
            f"file at ${FOLDER_VARIABLE}/{backbone.name}/{name}."
        )
    return None


def _hub_file(backbone: Backbone, download: bool) -> Path:
    place = f"${FOLDER_VARIABLE}/{backbone.name}/{backbone.file}"
    by_hand = f"give the file with --weights, or put it at {place}"
    if not backbone.hub:
        _, _, step = backbone.access.partition(": ")
        raise UserError(
            f"The weights of {backbone.name} do not download by themselves: "
            f"{step or 'get them from its makers'}. Then {by_hand}."
        )
    if not backbone.gated:  # With an open model, --weights means a fine-tune.
        by_hand = f"put the file at {place}"
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(backbone.hub, backbone.file, revision=backbone.revision)
    if isinstance(cached, str):
        return Path(cached)
    if not download:
        raise UserError(f"The weights of {backbone.name} have not been downloaded yet.")
    try:
        return Path(hf_hub_download(backbone.hub, backbone.file, revision=backbone.revision))
    except Exception as error:  # The hub's errors share no base with its HTTP client's.
        if isinstance(error, errors.GatedRepoError) or backbone.gated:
            step = f"It is gated: ask for access to {backbone.hub}, then run `hf auth login`"
        else:
            step = f"Check that this machine can reach {backbone.hub} on Hugging Face"
        raise UserError(
            f"Could not download {backbone.file} for {backbone.name}. {step}. Or {by_hand}."
        ) from error
