"""What a heading or a label says by its name alone: a finding, no finding, or neither."""

import re

from uqcore.data.spelling import alphanumeric_key

_NO_FINDING = re.compile(
    "no(findings?|abnormality|abnormalities|disease|pathology)|none|normal|healthy|negative|nil|nad"
)
_FINDING = re.compile(
    "effusion|nodul|edema|atelecta|cardiomegal|consolidation|pneumo|opacit|infiltrat|emphysema"
    "|fibros|hernia|fracture|pleural|^(lung)?mass(es)?$|calcifi|h(a)?emorrhag|exudat|aneurysm"
    "|drusen|glaucoma|cataract|retinopath|necros|polyp|ulcer|finding|patholog(y|ies)|abnormalit"
)
_DESCRIPTION = re.compile(
    r"(fe)?male|man|woman|sex|gender|(non|ex)?smok(er|ing|es)|left|right|laterality|side|eye|ap|pa"
    r"|frontal|lateral|view|projection|portable|supine|erect|contrast|train(ing)?|val(id)?|test"
    r"|validation|holdout|split|fold|site|hospital|cent(er|re)|scanner|id|age|adult|child|race"
    r"|p(a)?ediatric|pregnan(t|cy)|(in|out)patient|icu|admitted|emergency|insured|consent(ed)?|died"
    r"|dead|deceased|alive|survived|follow ?up|visit|(in|ex)cluded?|verified|reviewed|checked"
    r"|quality|gradable|usable|external|augmented|duplicate|history|prior|previous|vaccinated"
    r"|married|treated|reader|rater|offset|index"
)


def means_no_finding(name: str) -> bool:
    """Whether a heading or a list's entry, such as 'No Finding' or 'normal', is the empty list."""
    return name == "-" or bool(_NO_FINDING.fullmatch(alphanumeric_key(name)))


def names_a_finding(name: str) -> bool:
    """Whether it is a common finding's name, or the word itself. Others may be findings too."""
    return bool(_FINDING.search(alphanumeric_key(name)))


def describes_the_case(heading: str) -> bool:
    """Whether a column of yes and no is a fact such as `is_male` or `Smoker`, and no finding."""
    return not names_a_finding(heading) and any(map(_DESCRIPTION.fullmatch, words_of(heading)))


def words_of(heading: str) -> list[str]:
    """The words and numbers of 'Left-Fundus', 'left_fundus' or 'leftFundus2', in lower case."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold())
