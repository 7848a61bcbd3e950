"""Finding the pictures below a folder."""

import os
import re
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from uqcore.data.images.formats import looks_like_image, refusal_of_name
from uqcore.errors import UserError

_SYSTEM_NAMES = frozenset(
    {"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "recycler", "@eadir"}
    | {"system volume information", "lost+found", "#recycle", "@recycle", "__pycache__", "icon\r"}
)
# As scanners name DICOM files: IM000012, or a dotted UID.
_NUMBERED = re.compile(r"[^.]*\d[^.]*(\.\d+)*")
_SAMPLE_SIZE, _MAX_CLASSES, _MAX_DEPTH = 3, 64, 8


@dataclass
class Pictures:
    """The picture files below a folder, by their paths relative to it."""

    images: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    """Pictures that cannot be cases, such as slides and volumes, each with the reason."""


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name.casefold() in _SYSTEM_NAMES


def visible_entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not is_hidden(entry.name))


def find_images(root: Path) -> list[str]:
    """Every image below `root`, as sorted relative paths."""
    return find_pictures(root).images


def find_pictures(root: Path) -> Pictures:
    """Lists `root` at any depth. Links are followed, unless they lead to a folder above them."""
    pictures = Pictures()
    for folder, subfolders, files in os.walk(root, followlinks=True, onerror=_refuse):
        relative = Path(folder).relative_to(root)
        ancestors = {(root / step).resolve() for step in (relative, *relative.parents)}
        ancestors.update(*(place.parents for place in list(ancestors)))
        subfolders[:] = [
            name
            for name in subfolders
            if not is_hidden(name) and Path(folder, name).resolve() not in ancestors
        ]
        prefix = f"{relative.as_posix()}/" if relative.parts else ""
        for name, refusal in _pictures_in(folder, files).items():
            image = prefix + name
            if (readable := image.encode(errors="replace").decode()) != image:
                pictures.refused[readable] = "its name is not UTF-8 text: rename it"
            elif refusal:
                pictures.refused[image] = refusal
            else:
                pictures.images.append(image)
    return Pictures(sorted(pictures.images), dict(sorted(pictures.refused.items())))


def _pictures_in(folder: str, files: list[str]) -> dict[str, str | None]:
    """The names that are pictures, each with the reason if it is refused."""
    names = [name for name in files if not is_hidden(name)]
    refusals = {name: refusal_of_name(name) for name in names}
    kept = {name for name in names if refusals[name] or looks_like_image(Path(folder, name))}
    if len(kept) < len(names) and any(map(_NUMBERED.fullmatch, kept)):
        # A damaged file with no suffix is known only by its neighbours, and must be reported too.
        numbered = filter(_NUMBERED.fullmatch, names)
        kept.update(name for name in numbered if Path(folder, name).is_file())
    return {name: refusals[name] for name in kept}


def sample_images(root: Path) -> list[str]:
    """A few images of each folder, and a few of the folders where there are very many."""
    images: list[str] = []
    for folder, subfolders, files in os.walk(root, followlinks=True):
        relative = Path(folder).relative_to(root)
        inner = sorted(name for name in subfolders if not is_hidden(name))
        inner = inner[:_SAMPLE_SIZE] if len(inner) > _MAX_CLASSES else inner
        subfolders[:] = inner if len(relative.parts) < _MAX_DEPTH else []
        visible = (name for name in sorted(files) if not is_hidden(name))
        pictures = (name for name in visible if looks_like_image(Path(folder, name)))
        images += [(relative / name).as_posix() for name in islice(pictures, _SAMPLE_SIZE)]
    return sorted(images)


def _refuse(error: OSError) -> None:
    raise UserError(f"Cannot read the folder {error.filename}: {error.strerror}.")
