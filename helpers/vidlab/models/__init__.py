"""Every model behind one interface."""

from vidlab.models.base import Model
from vidlab.models.loading import as_model, load_model

__all__ = ["Model", "as_model", "load_model"]
