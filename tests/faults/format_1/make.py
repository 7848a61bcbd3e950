"""Made cache.tar.xz and recorded.json, from generated images: python -m tests.faults.format_1.make

They stand for the caches that users hold, so never make them again to get a test to pass.
A new format gets a folder of its own beside this one.
"""

import hashlib
import json
import tarfile
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image

import uqcore
from tests.pipeline.builders import CLASSES, labelled_folder
from tests.pipeline.hospitals import hospital
from uqcore.stats.inference.bootstrap import percentile_interval
from uqcore.store.cache import Cache
from uqcore.store.study_file import FORMAT

HERE = Path(__file__).resolve().parent
ALPHA = 0.2


def figures(study):
    """Stored numbers, and those worked out from them."""
    thumbnails = study.thumbnails(study.stored.cases["hash"].tolist())
    heads = {}
    for name, head in study.stored.heads.items():
        p_values = study.export(name).filter(like="p_value:").dropna()
        heads[name] = {
            "metrics": {
                metric: (value, *percentile_interval(head.replicates[metric]))
                for metric, value in head.metrics.items()
            },
            "mean p-values": p_values.mean().tolist(),
            "times in a set": (p_values > ALPHA).sum().tolist(),
        }
    return {
        "classes": list(study.classes),
        "roles": study.stored.cases["role"].value_counts().to_dict(),
        "recommended": study.recommended,
        "heads": heads,
        "thumbnails": sum(map(bool, thumbnails)),
        "thumbnail hash": hashlib.sha256(b"".join(filter(None, thumbnails))).hexdigest(),
    }


def write_sources():
    """Paths are relative, since a study records its command."""
    table = pd.read_csv(labelled_folder(Path("tiles"), patients=45) / "labels.csv")
    hospital(Path("away"), patients=36)
    codes = table["label"].map(CLASSES.index).to_numpy()
    pictures = np.stack([Image.open(Path("tiles", name)) for name in table["image"]])
    findings = np.stack([codes != 1, codes != 0], axis=1).astype(np.uint8)
    parts = {"train": slice(0, None, 2), "val": slice(1, None, 4), "test": slice(3, None, 4)}
    arrays = {"images": pictures, "labels": findings}
    np.savez(
        "findings.npz",
        **{f"{part}_{kind}": arrays[kind][rows] for part, rows in parts.items() for kind in arrays},
    )
    logits = np.random.default_rng(0).normal(2 * np.eye(3)[codes]).round(2)
    outputs = pd.DataFrame(logits, columns=[f"logit_{name}" for name in CLASSES])
    outputs.join(table).to_csv("outputs.csv", index=False)


def anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main():
    assert FORMAT == 1
    with TemporaryDirectory() as folder, chdir(folder):
        write_sources()
        common = {"cache": "cache", "device": "cpu", "progress": False}
        uqcore.run("tiles", backbone="pixel-baseline", **common)
        uqcore.run("findings.npz", backbone="pixel-baseline", **common)
        uqcore.run("outputs.csv", name="imported", outputs="logits", unseen=True, **common)
        uqcore.validate("tiles", "away", **common)
        cache = Cache.at("cache")
        recorded = {
            f"{file.dataset}:{file.backbone}": figures(uqcore.Study(cache, file))
            for file in cache.files()
        }
        lines = (f"{json.dumps(name)}: {json.dumps(own)}" for name, own in recorded.items())
        (HERE / "recorded.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
        with tarfile.open(HERE / "cache.tar.xz", "w:xz", preset=9) as archive:
            for kind in ("studies", "embeddings", "thumbnails"):
                archive.add(cache.root / kind, kind, filter=anonymous)
            archive.add("tiles", "images", filter=anonymous)


if __name__ == "__main__":
    main()
