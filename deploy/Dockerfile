# From the project's top folder: docker build -f deploy/Dockerfile -t streamconf .
FROM python:3.11-slim-bookworm AS build

# Kernels for a generic CPU load on every machine, where tuned ones would be compiled anew.
ENV PATH=/opt/streamconf/bin:$PATH NUMBA_CACHE_DIR=/var/cache/streamconf NUMBA_CPU_NAME=generic
WORKDIR /source
COPY pyproject.toml README.md ./
COPY streamconf streamconf
RUN python -m venv /opt/streamconf && pip install --no-cache-dir ".[confluent,report]"
COPY deploy/compile_kernels.py /tmp/
RUN python /tmp/compile_kernels.py

FROM python:3.11-slim-bookworm

ENV PATH=/opt/streamconf/bin:$PATH NUMBA_CACHE_DIR=/var/cache/streamconf NUMBA_CPU_NAME=generic
# Inside a container, loopback would hide the probes. Publishing the port is still up to you.
ENV STREAMCONF_METRICS_HOST=0.0.0.0
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/streamconf streamconf
COPY --from=build /opt/streamconf /opt/streamconf
COPY --from=build --chown=10001:10001 /var/cache/streamconf /var/cache/streamconf
USER 10001:10001
WORKDIR /var/lib/streamconf
EXPOSE 9464
ENTRYPOINT ["streamconf"]
CMD ["serve", "--config", "/etc/streamconf/config.toml"]
