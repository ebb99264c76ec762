"""These serializers describe the JSON that `evaluation.rendering.metrics` writes."""

from rest_framework import serializers

from evaluation.comparison.metrics import METRIC, TAG
from registry.api.fields import CamelSerializer, Flag, Integer, Number, Text, nullable


class RateSerializer(CamelSerializer):
    rate = nullable(Number)
    passes = Integer()
    answers = Integer()


class MetricSerializer(CamelSerializer):
    kind = serializers.ChoiceField([METRIC, TAG])
    name = Text()
    baseline = RateSerializer(allow_null=True)
    candidate = RateSerializer()


class _SharesSerializer(CamelSerializer):
    precision = Number()
    recall = Number()
    f1 = Number()


class LabelSerializer(_SharesSerializer):
    label = Text()  # type: ignore[assignment]  # DRF moves declared fields off the class
    expected = Integer()
    given = Integer()


class ConfusionSerializer(CamelSerializer):
    expected = nullable(Text)
    given = nullable(Text)
    runs = Integer()


class LabelGroupSerializer(_SharesSerializer):
    group = Text()
    macro_f1 = Number()
    labels = LabelSerializer(many=True)
    confusions = ConfusionSerializer(many=True)


class ThresholdSerializer(CamelSerializer):
    metric = Text()
    tag = nullable(Text)
    min = nullable(Number)
    max = nullable(Number)
    value = nullable(Number)
    met = nullable(Flag)
