"""The health check, which needs no token."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry.api.fields import CamelSerializer, nullable
from registry.api.schema import documented
from registry.queries.workers import count_workers
from registry.services.queue.broker import broker_is_up


class HealthSerializer(CamelSerializer):
    status = serializers.CharField(help_text="UP, DEGRADED (no broker or no worker) or DOWN.")
    database = serializers.CharField(help_text="UP or DOWN.")
    broker = serializers.CharField(help_text="UP or DOWN.")
    worker = serializers.CharField(help_text="UP or DOWN.")
    worker_last_seen_at = nullable(serializers.DateTimeField)


class HealthView(APIView):
    authentication_classes = ()
    permission_classes = ()

    @documented(
        "Report on the database, the broker and the worker",
        responses={200: HealthSerializer, 503: HealthSerializer},
    )
    def get(self, request: Request) -> Response:
        seen = count_workers()
        parts = {"database": bool(seen), "broker": broker_is_up(), "worker": seen and seen.alive}
        health = {
            "status": "UP" if all(parts.values()) else "DEGRADED" if seen else "DOWN",
            **{name: "UP" if up else "DOWN" for name, up in parts.items()},
            "worker_last_seen_at": seen and seen.last_seen_at,
        }
        # Without a broker or a worker, batches are still accepted and run later.
        return Response(HealthSerializer(health).data, status=200 if seen else 503)
