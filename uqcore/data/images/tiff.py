"""What the pages of a TIFF file are: frames, previews, a slide's pyramid or a volume's slices."""

import io
import re
from itertools import pairwise

from PIL.TiffImagePlugin import ImageFileDirectory_v2 as Page

from uqcore.data.limits import VOLUME, WHOLE_SLIDE, check_size
from uqcore.errors import UserError

_KIND, _WIDTH, _HEIGHT, _DESCRIPTION, _TILE_WIDTH, _LEVELS = 254, 256, 257, 270, 322, 330
_HAMAMATSU = 65420
_PREVIEW_OR_MASK = 0b101
_SCANNER = re.compile(r"Aperio|DPUfsImport|<scn |PerkinElmer-QPI")
# As ImageJ and OME-TIFF say it.
_SLICES = re.compile(r'(?:^slices=|SizeZ=")(\d+)', re.MULTILINE)


def frames_of(content: bytes) -> list[int]:
    """The pages that are pictures in their own right. Pillow need not be able to decode them."""
    pages = _pages(content)
    description = str(pages[0].get(_DESCRIPTION, ""))
    if _is_slide(pages, description):
        raise UserError(WHOLE_SLIDE)
    slices = _SLICES.search(description)
    if slices and int(slices[1]) > 1 and (pages[1:] or description.startswith("ImageJ")):
        raise UserError(VOLUME)
    frames = [k for k, page in enumerate(pages) if not page.get(_KIND, 0) & _PREVIEW_OR_MASK]
    if not frames and _LEVELS in pages[0]:
        raise UserError("a camera's raw file, or only a preview: export it as PNG or JPEG")
    return frames or [0]


def _pages(content: bytes) -> list[Page]:
    header = content[: 16 if content[2] == ord("+") else 8]
    file, offset = io.BytesIO(content), Page(header).next
    pages: dict[int, Page] = {}
    while offset and offset not in pages:
        page = pages[offset] = Page(header)
        file.seek(offset)
        page.load(file)
        if _HAMAMATSU in page:  # Its later offsets are not TIFF's.
            raise UserError(WHOLE_SLIDE)
        check_size(0, 0, len(pages))
        offset = page.next
    return list(pages.values())


def _is_slide(pages: list[Page], description: str) -> bool:
    """A tile cut from a slide may keep the scanner's description, but has one page."""
    tiled = [page for page in pages if _TILE_WIDTH in page]
    if any(_LEVELS in page for page in tiled) or (pages[1:] and _SCANNER.search(description)):
        return True
    return _shrinks(tiled) or (len(pages) > 2 and _shrinks(pages))


def _shrinks(pages: list[Page]) -> bool:
    """Whether they are one picture at ever smaller sizes."""
    sizes = [(page.get(_WIDTH, 1), page.get(_HEIGHT, 1)) for page in pages[:3]]
    return len(sizes) > 1 and all(
        width >= 1.9 * next_width and abs(height * next_width / width - next_height) <= 2
        for (width, height), (next_width, next_height) in pairwise(sizes)
    )
