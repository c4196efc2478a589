"""What is wrong with a model: the first node that does not load, does not run, or makes NaN."""

from engine.diagnosis.diagnosing import diagnose
from engine.diagnosis.fault import Diagnosis, Fault, FaultKind, Operand
from engine.diagnosis.values import first_not_finite
