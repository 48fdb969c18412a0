# `make test-runtimes` runs tests/conda/*.bats, which need runtimes that Debian 12 does not have.
# They install them from conda-forge with micromamba, once, under CONDA_ENVS. T and F pick as usual.
CONDA_ENVS ?= $(abspath $(BUILD))/conda
CONDA_FILES = $(if $(T),$(T:%=tests/conda/%.bats),$(wildcard tests/conda/*.bats))

.PHONY: test-runtimes
test-runtimes: $(BUILD)/bursar workloads $$(E2E_NEEDS)
	$(Q)$(E2E_ENV) CONDA_ENVS=$(CONDA_ENVS) BATS_TEST_TIMEOUT=900 \
		bats --tap --timing $(if $(F),--filter '$(F)') $(CONDA_FILES)
