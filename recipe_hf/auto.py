"""After `import recipe_hf.auto`, the Auto classes load recipe models with the installed code and no trust flag."""

from transformers import AutoConfig, AutoModel, AutoProcessor
from transformers.pipelines import PIPELINE_REGISTRY

from .model.configuration_recipe import RecipeConfig
from .model.modeling_recipe import RecipeModel
from .model.processing_recipe import RecipePipeline, RecipeProcessor
from .model.saving import PIPELINE_TASK

AutoConfig.register(RecipeConfig.model_type, RecipeConfig, exist_ok=True)
AutoModel.register(RecipeConfig, RecipeModel, exist_ok=True)
AutoProcessor.register(RecipeConfig, RecipeProcessor, exist_ok=True)
PIPELINE_REGISTRY.register_pipeline(PIPELINE_TASK, RecipePipeline, pt_model=AutoModel, type="text")
