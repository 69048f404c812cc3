# From the repository's root: docker build -f deploy/Dockerfile -t flagline .

FROM python:3.11-slim AS build
RUN python -m venv --without-pip /opt/flagline
WORKDIR /source
COPY requirements.lock ./
RUN pip --python /opt/flagline/bin/python install --no-cache-dir -r requirements.lock \
    && find /opt/flagline -type d -name tests -prune -exec rm -r {} +
COPY pyproject.toml requirements-dev.lock README.md LICENSE ./
COPY features features
COPY models models
COPY worker worker
ARG EXTRAS=avro,desk,postgresql,protobuf
RUN pip --python /opt/flagline/bin/python install --no-cache-dir \
    --constraint requirements-dev.lock ".[$EXTRAS]"

FROM python:3.11-slim
COPY --from=build /opt/flagline /opt/flagline
# Numba keys its cache by processor. Compiling for the architecture's baseline keeps the cache
# valid on whichever machine runs the image.
ENV PATH=/opt/flagline/bin:$PATH NUMBA_CPU_NAME=generic
# Compiles what the worker needs for the default recipe, then the history of `score`, into the
# package's folder, where any user can read it.
RUN python -m worker.stream.compiling \
    && echo '{"author_id": "a", "text": "You stupid moron."}' | flagline score -
# For the desk's SQLite file. A new volume takes this folder's owner.
RUN install -d -o 10001 -g 10001 /var/lib/flagline
USER 10001:10001
ENTRYPOINT ["flagline"]
CMD ["run"]
