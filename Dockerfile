# The same image as `make image` gives, for those who build with Docker:
#   docker buildx build --platform linux/amd64,linux/arm64 --tag REGISTRY/arpscope:TAG --push .

# It cross-compiles, so no emulator is needed.
FROM --platform=$BUILDPLATFORM rust:1.95-bookworm AS build
ARG TARGETARCH
RUN apt-get update && apt-get install --yes --no-install-recommends libcap2-bin "crossbuild-essential-$TARGETARCH"
WORKDIR /src
COPY . .
RUN rustup target add "$(make --silent triple ARCH="$TARGETARCH")" \
    && make static ARCH="$TARGETARCH" \
    && cd "target/$(make --silent triple ARCH="$TARGETARCH")/release" \
    && install -D arpscope /out/usr/local/bin/arpscope \
    && install arpscope-multicall /out/usr/local/bin/arpscope-controller \
    && ln -s arpscope-controller /out/usr/local/bin/arpscope-console \
    && ln -s arpscope-controller /out/usr/local/bin/kubectl-arpscope \
    && install -m 644 /src/LICENSE /out/LICENSE \
    && setcap cap_net_raw=p /out/usr/local/bin/arpscope

FROM scratch
COPY --from=build /out /
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/arpscope"]
CMD ["idle"]
