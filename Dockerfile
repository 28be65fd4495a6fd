# Rust on Alpine targets musl and links statically.
FROM rust:1.95-alpine AS build
RUN apk add --no-cache ca-certificates musl-dev
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package unwedge --bin unwedge

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/unwedge /src/LICENSE /
USER 65532:65532
ENTRYPOINT ["/unwedge"]
