from django.db import models

from approvals.core.figures import Figure

from .agents import Agent
from .fields import StorableTextField


class DailyFigure(models.Model):
    """How many of an agent's calls have the same `core.figures.Figure`."""

    id = models.BigAutoField(primary_key=True)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField(help_text="Of the decision, in UTC.")
    tool = StorableTextField(blank=True)
    decider = models.CharField(max_length=16)
    verdict = models.CharField(max_length=16)
    wait_step = models.PositiveSmallIntegerField()
    status = models.CharField(max_length=16)
    count = models.IntegerField(default=0)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["agent", *Figure._fields], name="one_row_per_figure"),)

    def __str__(self) -> str:
        return f"{self.count} of {self.tool} on {self.day}"
