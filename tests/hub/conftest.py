import os
import socket
import threading

import pytest
from loopback_hub import WRITE_TOKEN, Hub


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A fresh loopback Hub, logged in to. The test can connect to nothing else."""
    from huggingface_hub import constants

    server = Hub()
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    home = tmp_path / "hf-home"
    settings = {"HF_ENDPOINT": server.url, "HF_HOME": str(home), "HF_TOKEN": WRITE_TOKEN, "HF_HUB_DISABLE_XET": "1"}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
    server.environment = inherited | settings | {"NO_PROXY": "127.0.0.1"}  # for a subprocess

    # This process read its environment when it imported huggingface_hub.
    monkeypatch.setenv("HF_TOKEN", WRITE_TOKEN)
    monkeypatch.setattr("transformers.utils.hub._hf_api", None)
    for name, value in {
        "ENDPOINT": server.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(home / "hub"),
        "HF_TOKEN_PATH": str(home / "token"),
        "HF_HUB_DISABLE_XET": True,
        "HF_HUB_OFFLINE": False,
        "HF_HUB_ETAG_TIMEOUT": 10,
    }.items():
        monkeypatch.setattr(constants, name, value)
    look_up = socket.getaddrinfo

    def only_the_hub(host, port, *arguments, **options):
        if (host, port) != server.server_address:
            pytest.fail(f"A connection to {host}:{port} was about to be made.")
        return look_up(host, port, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_the_hub)
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def model(model_dir):
    from recipe_hf.inference.loading import load_model

    return load_model(model_dir)
