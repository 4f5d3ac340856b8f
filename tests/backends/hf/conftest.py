import pytest

pytest.importorskip("torch")
pytest.importorskip("transformers")


@pytest.fixture(scope="session")
def llama_folder(tmp_path_factory):
    from tests.backends.hf.tiny import save_tiny_model

    return save_tiny_model(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="session")
def reference(llama_folder):
    from tests.backends.hf.reference import Reference

    return Reference(llama_folder)


@pytest.fixture
def backend(llama_folder):
    from tests.backends.hf.reference import open_backend

    return open_backend(llama_folder)
