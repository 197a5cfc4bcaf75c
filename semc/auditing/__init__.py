"""Which of a constraint's rules labels break, and which carry the loss of predictions."""

from semc.auditing.findings import Audit, Finding
from semc.auditing.labels import audit_labels, check_labels
from semc.auditing.predictions import audit_predictions

__all__ = ["Audit", "Finding", "audit_labels", "audit_predictions", "check_labels"]
