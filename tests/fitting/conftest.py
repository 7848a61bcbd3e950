import pytest
import torch


@pytest.fixture(autouse=True)
def one_thread():
    """On matrices this small, torch's threads mostly wait for one another."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
