import numpy as np
import pandas as pd
import pytest

import uqcore


@pytest.mark.parametrize(
    ("value", "cause"), [(1e39, "too large"), (-1e39, "too large"), (np.inf, "must be a finite")]
)
def test_a_feature_that_cannot_be_stored_is_refused_with_the_true_cause(value, cause, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3)), columns=["a", "b", "c"])
    table.loc[7, "b"] = value
    table.assign(label=["ill", "well"] * 45).to_csv(tmp_path / "table.csv", index=False)
    with pytest.raises(uqcore.UserError, match=f"Row 9 .* column 'b'.*{cause}"):
        uqcore.run(tmp_path / "table.csv", features=True, cache=tmp_path / "cache", progress=False)
