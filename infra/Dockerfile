# From the repository's root: docker build --file infra/Dockerfile --tag paylatch .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
RUN python -m venv /opt/paylatch
COPY . .
# As constraints, the lock pins each version and installs only what the two extras need.
RUN /opt/paylatch/bin/pip install --no-cache-dir --constraint requirements.lock ".[server]"

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --no-create-home paylatch && install -d -o paylatch -m 700 /data
COPY --from=build /opt/paylatch /opt/paylatch
ENV PATH=/opt/paylatch/bin:$PATH PAYLATCH_DATA=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
ENTRYPOINT ["paylatch"]
