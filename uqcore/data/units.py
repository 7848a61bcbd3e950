"""Independent units: a patient, a set of identical images, and whatever those two link."""

import numpy as np
import pandas as pd
import scipy


def with_groups(cases: pd.DataFrame) -> pd.DataFrame:
    """Adds `group`, shared by cases that a patient or a `hash` joins, even through others.

    Where near-duplicates were looked for, `copy_of` stands in for the hash.
    """
    pictures = cases["copy_of"].fillna(cases["hash"]) if "copy_of" in cases else cases["hash"]
    contents, distinct = pd.factorize(pictures)
    known = (cases["patient"] != "").to_numpy()
    patients = len(distinct) + pd.factorize(cases["patient"][known])[0]
    size = len(distinct) + len(patients)
    entries = np.ones(len(patients)), (contents[known], patients)
    links = scipy.sparse.coo_array(entries, shape=(size, size))
    components = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    return cases.assign(group=components[contents].astype(np.int64))


def joins_near_duplicates(cases: pd.DataFrame) -> bool:
    """Whether the groups are fewer than patients and identical files alone would make."""
    if "copy_of" not in cases:
        return False
    return unit_count(cases) < unit_count(with_groups(cases.drop(columns="copy_of")))


def unit_count(cases: pd.DataFrame, per_image: bool = False) -> int:
    """The number of independent units: groups or, under --per-image, distinct images."""
    return cases["hash" if per_image else "group"].nunique()


def patient_count(cases: pd.DataFrame) -> int:
    """The number of patients, where a distinct image with no id stands for one."""
    known = cases["patient"] != ""
    return cases["patient"][known].nunique() + cases["hash"][~known].nunique()


def has_patients(cases: pd.DataFrame) -> bool:
    return bool((cases["patient"] != "").any())


def why_few_units(cases: pd.DataFrame) -> str | None:
    """The cause and its remedy, if the cases have far fewer groups than images."""
    images, distinct = len(cases), cases["hash"].nunique()
    patients, groups = patient_count(cases), unit_count(cases)
    if 2 * groups > images:
        return None
    if distinct == 1:
        return f"All {images} images are identical. Copy or export them again."
    if groups == distinct:
        return f"Only {distinct} of the {images} images are distinct. Copy or export them again."
    if groups < patients:
        copies = "Copies of one picture" if "copy_of" in cases else "Identical images"
        return (
            f"{copies} under different ids join the {patients} patients into {groups}. "
            "Remove the copies, or check the patient column."
        )
    patient_phrase = (
        "one patient" if patients == 1 else f"{patients} patients, or {groups} independent groups"
    )
    return (
        f"All {images} images are from {patient_phrase}, and a patient stays in one role. Check "
        "--patient-column, or add other patients."
    )
