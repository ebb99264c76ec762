FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/evalreg \
    && /opt/evalreg/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home evalreg && install -d -o evalreg -m 700 /data
COPY --from=build /opt/evalreg /opt/evalreg
WORKDIR /app
# A clone made under umask 077 has files that only their owner can read.
COPY --chown=evalreg scripts/healthcheck.py scripts/
ENV PATH=/opt/evalreg/bin:$PATH EVALREG_HOME=/data PYTHONUNBUFFERED=1
USER 10001
EXPOSE 8080
CMD ["evalreg", "serve", "--host", "0.0.0.0"]
