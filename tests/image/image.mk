# `make test-image` builds the Containerfile on Debian 13, runs the image, and then runs end-to-end
# files on its binary; T picks others. It needs `make image-deps` and micromamba.
IMAGE := $(abspath $(BUILD))/image
IMAGE_FILES = $(patsubst %,tests/e2e/%.bats,$(or $(T),books leaks budgets))

.PHONY: image-deps test-image
image-deps:
	$(Q)tests/scripts/install-deps tests/deps/*.txt tests/image/deps.txt

$(IMAGE)/base/usr/local/bin/gcc: tests/image/make-base
	$(Q)$< $(IMAGE)/base

test-image: $(IMAGE)/base/usr/local/bin/gcc workloads
	$(Q)tests/image/build $(IMAGE)
	$(Q)$(E2E_ENV) BURSAR=$(IMAGE)/bursar-image/usr/bin/bursar bats --tap --timing \
		--filter-tags '!vm-only' $(if $(F),--filter '$(F)') tests/image/image.bats $(IMAGE_FILES)
