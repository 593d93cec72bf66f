import pytest
import torch

from recipe_hf.inference.loading import load_model


@pytest.fixture
def model(model_dir):
    """Brief training leaves the output layers near zero, where a fault would hide, so they are shaken."""
    model = load_model(model_dir)
    torch.manual_seed(0)
    with torch.no_grad():
        for weight in (*model.composer.parameters(), *model.heads.parameters()):
            weight += 0.02 * torch.randn_like(weight)
    return model
