"""The calls that an observed application made to models: kept, compared and replayed."""
