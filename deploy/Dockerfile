FROM python:3.14.8-slim-trixie AS build
# hmmlearn is built from its source.
RUN apt-get update && apt-get install -y --no-install-recommends g++
RUN pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/sayagain UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /src
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project
COPY README.md LICENSE ./
COPY shared shared
COPY services services
RUN uv sync --frozen --no-dev --no-editable

FROM python:3.14.8-slim-trixie
RUN useradd --uid 10001 --create-home sayagain \
    && install -d -o sayagain -m 700 /var/lib/sayagain /var/lib/sayagain-models /var/cache/sayagain
COPY --from=build /opt/sayagain /opt/sayagain
# The installed package is read-only to its user, so compiled code goes to a volume that the workers share.
ENV PATH=/opt/sayagain/bin:$PATH NUMBA_CACHE_DIR=/var/cache/sayagain
# Or glibc gives each batch's buffers back to the system, and faults them in again for the next.
ENV MALLOC_MMAP_THRESHOLD_=4194304 MALLOC_TRIM_THRESHOLD_=16777216
USER 10001
CMD ["sayagain", "--help"]
