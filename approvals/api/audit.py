from approvals.models import AuditEntry

from .base import ReadView
from .filters import ByThread
from .serializers import AuditEntrySerializer


class AuditView(ReadView):
    queryset = AuditEntry.objects.all()
    serializer_class = AuditEntrySerializer
    filterset_class = ByThread
