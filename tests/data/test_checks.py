from tests.data.builders import made_up
from uqcore.data.checks import counts_by_role, data_warnings
from uqcore.data.splits import with_roles
from uqcore.data.units import patient_count, unit_count, with_groups


def warnings_for(source, per_image=False):
    notices = data_warnings(with_roles(source, 0).cases, source.classes, per_image)
    return [notice.text() for notice in notices]


def test_a_large_set_with_patients_has_no_warning():
    assert warnings_for(made_up(400, patient=[f"p{k}" for k in range(400)])) == []


def test_missing_patient_ids_are_said():
    [warning] = warnings_for(made_up(400))
    assert warning.startswith("No patient ids: ")
    some = made_up(400, patient=[""] * 3 + [f"p{k}" for k in range(397)])
    assert warnings_for(some) == ["3 images have no patient id. Each counts as a patient."]


def test_a_small_role_is_counted_in_units():
    source = made_up(1000, patient=[f"p{k // 10}" for k in range(1000)])
    assert any("Too few patients for calibration (20)" in line for line in warnings_for(source))
    assert warnings_for(source, per_image=True) == []


def test_an_image_with_no_patient_is_a_unit():
    assert unit_count(with_groups(made_up(4, patient=["p", "p", "", ""]).cases)) == 3


def test_identical_images_are_one_unit():
    copied = made_up(600, content=[*range(100)] * 6)
    for per_image in (False, True):
        assert "Too few distinct images for test (20)" in " ".join(warnings_for(copied, per_image))
    cases = with_groups(made_up(4, patient=["p", "q", "", ""], content=[1, 1, 2, 2]).cases)
    assert (unit_count(cases), patient_count(cases)) == (2, 3)


def test_identical_images_under_different_patients_are_named():
    patients, content = [f"p{k}" for k in range(400)], [*range(400), 0, 1]
    [warning] = warnings_for(made_up(402, patient=[*patients, "q", "p1"], content=content))
    assert "under different patient ids: 00000, 00400. " in warning


def test_absent_classes_and_clashing_labels_are_named():
    source = made_up(402, label=["a", "b"] * 200 + ["b", "c"], content=[*range(400), 0, 999])
    text = " ".join(warnings_for(source))
    assert "No calibration image of c" in text
    assert "different labels: 00000, 00400" in text


def test_counts_list_every_class_and_role():
    cases = made_up(3).cases.assign(role=["train", "test", "train"])
    counts = counts_by_role(cases, ("a", "b", "c"))
    assert counts.to_numpy().tolist() == [[2, 0, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0]]


def test_a_class_that_a_split_lacks_and_a_class_of_one_image_are_named():
    label = ["a", "b"] * 20 + ["c"] + ["a"] * 10
    text = " ".join(warnings_for(made_up(51, label, split=["train"] * 41 + ["test"] * 10)))
    assert "The test split has no image of b, c." in text
    assert "Only one image of c:" in text


def test_clashing_copies_are_named_in_pairs_and_counted():
    source = made_up(107, label=["a"] * 100 + ["b"] * 7, content=[*range(100), *range(7)])
    assert "00000, 00100; 00001, 00101;" in warnings_for(source)[-1]
    assert "and 2 more" in warnings_for(source)[-1]
