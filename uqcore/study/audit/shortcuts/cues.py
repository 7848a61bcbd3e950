"""What might give a class away: file facts, and the columns of the user's table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from uqcore.data.spelling import class_key, unify_spelling
from uqcore.stats.arrays import Floats, Ints
from uqcore.stats.audit.shortcuts import ranked
from uqcore.study.audit.divisions import is_site_column
from uqcore.study.study import Study
from uqcore.study.subgroups import NOT_GIVEN

Nature = Literal["file", "border", "acquisition", "unknown", "risk", "label"]
"""The last four are kinds of column, the most suspect first."""

_FILE_FACTS = {
    "format": "file format",
    "colour": "storage as grey or colour",
    "maker": "device maker",
    "device": "device model",
    "modality": "DICOM modality",
    "bits": "bit depth",
    "width": "width",
    "height": "height",
    "proportions": "proportions",
    "compression": "JPEG compression",
}
"""Where two tell as much, the earlier is named."""
_MEASURES = {"width": "{:g} pixels", "height": "{:g} pixels", "proportions": "{:.2f} : 1"}
_ACQUISITION = (
    "scan(ner)?|machine|maker|equipment|modality|protocol|view|projection|position|portable|batch"
    "|stain(ing)?|magnification|resolution|spacing|width|height|rows|columns|format|kvp|exposure"
    "|operator|technician|station|ward|department|data ?set|origin|date|year|month"
)
_SURELY_LABEL = "label|diagnos[ie]s|dx|finding|grade|grading|outcome|result|score|death|survival"
_LABEL = (
    "class|categor(y|ie)|target|truth|disease|patholog(y|ist)|stage|severity|(sub)?type|risk"
    "|malignan(t|cy)|benign|cancer|tumou?r|lesion|nodule"
    "|reader|rater|grader|vote|annotat(or|ion)|pred(iction|icted)?|prob(ability)?|logit|bi ?rads"
)
_RISK = (
    "age|birth|dob|sex|gender|race|ethnic(ity)?|smok(er|ing|es)|pack|alcohol|bmi|weight|history"
    "|diabet(es|ic)|hypertension|pressure|hba1c|psa|duration|symptom|fever|cough|menopaus(e|al)"
    "|density|skin|anatom(y|ic|ical)?|locali[sz]ation|body|organ|laterality|side|eye"
    "|(patient )height|height cm"
)
_NAMES_A_CASE = (
    r"(?!.*batch).*\b(id|uid|index|idx|accession)|unnamed.*|split|set|fold|row|no|number"
)


@dataclass(frozen=True)
class Cue:
    """One thing that is known of each case in a sample, apart from its anatomy."""

    name: str
    nature: Nature
    codes: Ints
    """Each case's category, or its rank among the numbers. A missing number has -1."""
    categories: list[str] | None = None
    numbers: Floats | None = None
    form: str = "{:g}"
    """How one of its numbers is written."""

    def text(self, row: int) -> str:
        if self.numbers is None:
            return (self.categories or [])[self.codes[row]] or NOT_GIVEN
        return NOT_GIVEN if self.codes[row] < 0 else self.form.format(self.numbers[row])


def _categorical(name: str, nature: Nature, texts: "pd.Series[str]") -> Cue:
    codes, names = pd.factorize(pd.Series(unify_spelling(texts)))
    # An unseen category joins its neighbour in the tree. In the files' order that tells its class.
    order = np.random.default_rng(0).permutation(len(names))
    return Cue(name, nature, np.argsort(order)[codes], list(names[order]))


def _numeric(name: str, nature: Nature, numbers: Floats, form: str = "{:g}") -> Cue:
    return Cue(name, nature, ranked(numbers), numbers=numbers, form=form)


def file_cues(facts: pd.DataFrame) -> Iterator[Cue]:
    facts = facts.assign(proportions=(facts["width"] / facts["height"]).round(2))
    for key, name in _FILE_FACTS.items():
        if facts[key].nunique() < 2:
            continue
        if pd.api.types.is_numeric_dtype(facts[key]):
            numbers = facts[key].where(facts[key] > 0).to_numpy(float)
            yield _numeric(name, "file", numbers, _MEASURES.get(key, "{:g}"))
        else:
            yield _categorical(name, "file", facts[key])


def bag_size_cue(sizes: Ints, noun: str) -> Cue:
    return _numeric(f"number of {noun}s", "file", sizes.astype(float))


def column_cues(study: Study, numbers: Ints) -> list[Cue]:
    """The columns that vary and are no ids, the most suspect first."""
    cues, classes = [], set(map(class_key, study.classes))
    for name, column in study.stored.columns.iloc[numbers].fillna("").items():
        name, distinct = str(name), column[column != ""].unique()
        nature = _nature(name, set(map(class_key, distinct[:100])), classes)
        is_id = re.fullmatch(_NAMES_A_CASE, _words(name)) and nature != "acquisition"
        if is_id or class_key(name) in classes or column.nunique() < 2:
            continue
        values = study.subgroups.numbers(name)[numbers]
        if np.isfinite(values).sum() >= 0.9 * (column != "").sum():
            is_count = len(distinct) == len(column) and (values == values.round()).all()
            if not (is_count and nature == "unknown"):  # Rows are often numbered class by class.
                cues.append(_numeric(name, nature, values))
        elif pd.Series(distinct[:100]).str.match(r"\d{4}-\d\d-\d\d").all():
            days = pd.to_datetime(column.str[:10], format="%Y-%m-%d", errors="coerce").dt
            years = (days.year + (days.day_of_year - 1) / 366).to_numpy(float, na_value=np.nan)
            cues.append(_numeric(name, nature, np.asarray(years), "{:.1f}"))
        elif len(distinct) <= len(column) / 2:
            cues.append(_categorical(name, nature, column))
    return sorted(
        cues, key=lambda cue: ["acquisition", "unknown", "risk", "label"].index(cue.nature)
    )


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def _nature(name: str, values: set[str], classes: set[str]) -> Nature:
    """What a column is about, by its name or by its holding the classes' names."""

    def says(words: str) -> bool:
        return bool(re.search(rf"(?<![a-z])({words})s?(?![a-z])", _words(name)))

    if says(_SURELY_LABEL):  # Even 'lab result' and 'scan grade'.
        return "label"
    if is_site_column(name):
        return "acquisition"
    if says(_RISK):
        return "risk"
    if says(_ACQUISITION) and not says("tumou?r|lesion|nodule|box"):
        return "acquisition"
    names_classes = values <= classes and not all(map(str.isdigit, values))
    return "label" if says(_LABEL) or names_classes else "unknown"
