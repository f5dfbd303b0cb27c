# The base images are arguments, so that you can pin them by digest or use a mirror.
ARG GO_IMAGE=golang:1.26-bookworm
ARG NODE_IMAGE=node:22-bookworm-slim

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-X main.release=${VERSION}" -o /ompbot ./cmd/ompbot

FROM ${NODE_IMAGE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git tini \
    && rm -rf /var/lib/apt/lists/*
RUN npm install --prefix /opt/omp --no-package-lock --no-audit --no-fund @oh-my-pi/pi-coding-agent@18.2.3 bun@1.4.4 \
    && npm cache clean --force
RUN useradd --uid 10001 --create-home ompbot \
    && install -d -o ompbot -g ompbot -m 700 /var/lib/ompbot
COPY --from=build /ompbot /usr/local/bin/ompbot

# The state directory makes /var/lib/ompbot the default data_dir.
ENV PATH=/opt/omp/node_modules/.bin:$PATH XDG_STATE_HOME=/var/lib OMPBOT_CONFIG=/etc/ompbot/config.yaml
USER 10001
WORKDIR /home/ompbot
VOLUME /var/lib/ompbot
HEALTHCHECK --start-period=20s CMD ["curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:8787/healthz"]
ENTRYPOINT ["tini", "--", "ompbot"]
CMD ["serve"]
