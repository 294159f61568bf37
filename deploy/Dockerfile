# From an unpacked Linux amd64 archive: docker build -f deploy/Dockerfile -t gpumem:local .
FROM debian:stable-slim
COPY gpumem /usr/local/bin/
ENTRYPOINT ["gpumem"]
