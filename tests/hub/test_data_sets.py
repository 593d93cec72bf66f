import json
import socket

import pytest
from loopback_hub import WRITE_TOKEN, Repository

from recipe_hf.cli import main

CARD = b"""---
configs:
- {config_name: soups, data_files: soups.jsonl}
- {config_name: pies, data_files: pies.jsonl}
---
"""


def files(age):
    rows = {name: json.dumps({"title": f"{age} {name}", "ingredients": ["1 leek"]}) for name in ("soups", "pies")}
    return {"README.md": CARD} | {f"{name}.jsonl": f"{row}\n".encode() for name, row in rows.items()}


@pytest.fixture
def convert(hub, monkeypatch, tmp_path, capsys):
    """The title that `convert` reads, or its error, for a private data set with two configs and two branches."""
    from datasets import config

    settings = {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": False, "HF_UPDATE_DOWNLOAD_COUNTS": False}
    settings |= {"USE_PARQUET_EXPORT": False, "HF_DATASETS_CACHE": tmp_path, "DOWNLOADED_DATASETS_PATH": tmp_path}
    for name, value in settings.items():
        monkeypatch.setattr(config, name, value)
    monkeypatch.delenv("HF_TOKEN")
    hub.repositories["cook/box"] = Repository(private=True, branches={"main": files("New"), "v1": files("Old")})

    def convert(*flags):
        output = tmp_path / "out.jsonl"
        code = main(["convert", "cook/box", "--output", str(output), *flags])
        return capsys.readouterr().err if code else json.loads(output.read_text())["title"]

    return convert


def test_a_config_a_revision_and_a_token(convert):
    assert "asks for a login (401): the data set is private" in convert()
    token = ("--dataset_token", WRITE_TOKEN)
    said = convert(*token)
    assert "'soups', 'pies'" in said and "--dataset_config_name" in said
    assert convert(*token, "--dataset_config_name", "pies") == "New pies"
    assert convert(*token, "--dataset_config_name", "soups", "--dataset_revision", "v1") == "Old soups"
    assert "no such revision" in convert(*token, "--dataset_revision", "v2")


def test_a_refusal_and_no_network_read_as_such(hub, convert, monkeypatch):
    for status, code, message in ((403, None, "refuses access"), (403, "GatedRepo", "is gated")):
        hub.refusals[""] = status, code
        assert message in convert("--dataset_token", WRITE_TOKEN)
    monkeypatch.setattr("huggingface_hub.utils._http.time.sleep", lambda _: None)
    hub.shutdown()
    hub.socket.shutdown(socket.SHUT_RDWR)
    assert "the Hub cannot be reached" in convert()
