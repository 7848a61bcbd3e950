from tests.pipeline.fixtures import cache, folder, study  # noqa: F401
