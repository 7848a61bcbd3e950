"""Kinds of label: one class, a grade, or any number of findings."""

from uqcore.tasks.task import CLASSES_TASK, FINDINGS_TASK, GRADES_TASK, TASKS, Task

__all__ = ["CLASSES_TASK", "FINDINGS_TASK", "GRADES_TASK", "TASKS", "Task"]
