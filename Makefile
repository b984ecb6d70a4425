# Each target installs what it needs. Everything that sends a packet runs in network namespaces with no way out.

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
HOST_ARCH := $(if $(filter aarch64 arm64,$(shell uname -m)),arm64,amd64)
ARCH ?= $(HOST_ARCH)
IMAGE ?= localhost/arpscope:dev
TOOLS ?= $(CURDIR)/target/tools
export TOOLS
export PATH := $(TOOLS)/bin:$(PATH):/usr/sbin:/sbin

CPU := $(if $(filter arm64,$(ARCH)),aarch64,x86_64)
TRIPLE := $(CPU)-unknown-linux-gnu
TARGET_ENV := CARGO_TARGET_$(shell echo $(TRIPLE) | tr a-z- A-Z_)
BIN := target/$(TRIPLE)/release
# The lab runs the unoptimised programs in target/lab, unless this points it at the ones that are released.
ON_RELEASE := ARPSCOPE_BIN=$(CURDIR)/$(BIN)
PROGRAMS := arpscope arpscope-controller arpscope-console kubectl-arpscope arpscope-multicall
# With the whole workspace named, every target shares one build of the dependencies.
WORKSPACE := --locked --workspace
E2E := cargo test $(WORKSPACE) --test e2e --
CROSS := $(if $(filter $(HOST_ARCH),$(ARCH)),,$(TARGET_ENV)_LINKER=$(CPU)-linux-gnu-gcc)
STATIC_CARGO := $(TARGET_ENV)_RUSTFLAGS='-C target-feature=+crt-static' $(CROSS) cargo
RELEASE := $(WORKSPACE) --release --target $(TRIPLE)
DIST := arpscope-$(VERSION)-linux-$(ARCH)

RELEASES := $(notdir $(wildcard tests/released/*))
CLUSTER_TOOLS := ip nft unshare nsenter openssl curl etcd kube-apiserver kubectl
FLEET_TOOLS := kube-controller-manager kube-scheduler kubelet helm containerd runc cni busybox umoci skopeo setcap
DEMO_TOOLS := $(CLUSTER_TOOLS) snmpd lldpd dnsmasq busybox $(if $(filter 0,$(shell id -u)),$(FLEET_TOOLS))
TALKERS := dnsmasq avahi-daemon wsdd lldpd radvd keepalived lab-python
CONSOLE_TOOLS := chromium chromedriver postgres sqlite3 faketime oidc-provider-mock nginx prometheus-alertmanager mailpit webhooks-python
TEST_TOOLS := $(CLUSTER_TOOLS) $(FLEET_TOOLS) oldest-kube-apiserver tc setpriv script prometheus promtool amtool $(TALKERS) snmpd $(CONSOLE_TOOLS)

.PHONY: build static image dist lab demo-tools test-tools demo screenshots test test-unit e2e test-slow lint generate record-release bench microbench soak fuzz toolchain triple

build: toolchain ## The four programs, in target/release
	cargo build --locked --release

static: toolchain ## The same, statically linked. ARCH=arm64 cross-compiles
	$(STATIC_CARGO) build $(RELEASE) $(PROGRAMS:%=--bin %)

image: static ## target/image/arpscope.tar, with no Docker engine
	scripts/tools umoci skopeo setcap unshare
	scripts/image $(BIN) target/image/arpscope.tar $(IMAGE) $(ARCH)

dist: static ## A release archive and the packaged chart, in target/dist
	scripts/tools helm
	rm -rf target/dist/$(DIST)
	install -D -t target/dist/$(DIST) $(BIN)/arpscope $(BIN)/arpscope-controller $(BIN)/arpscope-console $(BIN)/kubectl-arpscope
	cp -r LICENSE README.md CHANGELOG.md docs charts packaging target/dist/$(DIST)
	ln -s kubectl-arpscope target/dist/$(DIST)/kubectl_complete-arpscope
	tar -czf target/dist/$(DIST).tar.gz -C target/dist --owner=0 --group=0 --remove-files $(DIST)
	helm package charts/arpscope --destination target/dist
	cd target/dist && sha256sum *.tar.gz *.tgz >SHA256SUMS

lab: toolchain ## The unoptimised programs that the tests and the demo run, in target/lab
	MAKEFLAGS= cargo build $(WORKSPACE) --bin arpscope-programs --example demo
	mkdir -p target/lab
	for program in $(PROGRAMS); do ln -sf ../debug/arpscope-programs target/lab/$$program; done

demo-tools: toolchain
	scripts/tools $(DEMO_TOOLS)

test-tools: toolchain
	scripts/tools $(TEST_TOOLS)

demo: ## A closed LAN and a real cluster. KEEP=1 keeps it running, with a shell in it and a URL for its console
	$(MAKE) --no-print-directory --jobs 2 lab demo-tools
	target/debug/examples/demo $(if $(KEEP),--keep)

screenshots: lab demo-tools ## The demo's pages, in target/screenshots, and the README's picture
	scripts/tools chromium chromedriver fonts-inter
	target/debug/examples/demo --screenshots
	cp target/screenshots/readme.png docs/console.png

test: test-unit e2e ## Every test. ONLY=text picks those whose names hold it

test-unit: toolchain ## The tests of logic, and of the alert rules
	scripts/tools promtool
	promtool test rules tests/alerts.test.yaml
	cargo test $(WORKSPACE) --lib -- $(ONLY)

e2e: lab test-tools ## The tests of the real programs
	$(E2E) $(ONLY)

test-slow: lab test-tools image dist ## The released build on a LAN and in a fleet, a real NetBox and LibreOffice, and an upgrade from each release
	scripts/tools git netbox localc
	$(ON_RELEASE) $(E2E) lan::
	$(ON_RELEASE) $(E2E) --include-ignored fleet::
	$(E2E) --ignored netbox::
	$(E2E) --ignored register::
	for release in $(RELEASES); do \
		scripts/build-release $$release && ARPSCOPE_FROM=$$release $(ON_RELEASE) $(E2E) --ignored upgrade:: || exit; \
	done

lint: toolchain ## rustfmt, clippy, ESLint, shellcheck, actionlint, helm lint and cargo deny
	scripts/tools eslint shellcheck actionlint helm cargo-deny
	cargo fmt --all --check
	cargo clippy $(WORKSPACE) --all-targets --features arpscope-fuzz/libfuzzer -- --deny warnings
	cd console && eslint --max-warnings 0 .
	shellcheck .ci/run scripts/* tests/boot-*
	actionlint .github/workflows/*
	helm lint --strict charts/arpscope
	cargo deny check licenses bans

generate: lab test-tools ## The CRDs, the reference tables and the golden scrapes
	ARPSCOPE_UPDATE=1 $(E2E) generated::
	ARPSCOPE_UPDATE=1 $(E2E) fleet::monitoring::

record-release: lab test-tools ## Pins HEAD as a release, in tests/released
	ARPSCOPE_RECORD=$$(git rev-parse --short=7 HEAD) $(E2E) released::

bench: static ## The figures in docs/performance.md. ONLY=scan, order, load, watchers, uplink, loss, agent, identity, throughput, controller, access, import, fleet, history, console, hub, switches, faults, incidents or register picks a part
	scripts/tools $(CLUSTER_TOOLS) tc arp-scan nmap masscan arp-scan-rs tshark iperf3 time sqlite3 postgres chromium chromedriver nginx snmpd snmpbulkwalk lldpd dnsmasq busybox radvd
	$(STATIC_CARGO) build $(RELEASE) --bin bench
	$(ON_RELEASE) $(BIN)/bench $(ONLY)

microbench: toolchain ## The Criterion benchmarks
	cargo bench --locked --package arpscope-benches --bench micro

soak: lab ## Random changes under random faults. ROUNDS and SEED vary it
	scripts/tools $(CLUSTER_TOOLS) postgres sqlite3 faketime
	SOAK_ROUNDS=$(or $(ROUNDS),60) SOAK_SEED=$(or $(SEED),$$$$) $(E2E) soak::

fuzz: toolchain ## Each reader under cargo-fuzz, for SECONDS each
	scripts/tools cargo-fuzz
	FUZZ_CORPUS=$(CURDIR)/tests/fuzz/corpus cargo test $(WORKSPACE) --lib seed_a_fuzzer
	for target in $(basename $(notdir $(wildcard tests/fuzz/targets/*.rs))); do \
		CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_STRIP=false cargo fuzz run --fuzz-dir tests/fuzz --target-dir target/fuzz \
			--features libfuzzer --sanitizer none $$target -- -max_total_time=$(or $(SECONDS),60) || exit; \
	done

toolchain:
	@scripts/tools cc cargo

triple:
	@echo $(TRIPLE)
