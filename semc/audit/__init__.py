"""Which of a constraint's rules labels break, and which carry the loss of predictions."""

from semc.audit.findings import Audit, Finding
from semc.audit.labels import audit_labels, check_labels
from semc.audit.predictions import audit_predictions

__all__ = ["Audit", "Finding", "audit_labels", "audit_predictions", "check_labels"]
