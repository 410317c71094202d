"""The flags of the planners that use a language model."""

from pydantic import BaseModel, ConfigDict


class LlmFlags(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)
