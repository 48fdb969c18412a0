# `make lint` checks the whole tree; `make lint FILES='a.c b.bats'` only those files.
FILES ?= $(shell find $(wildcard bpf vmlinux user tests .ci) -type f \
	 ! -path '*/testdata/*' ! -name '*.pyc')
LINT_C = $(filter %.c %.h %.cc,$(FILES))
LINT_GO = $(filter %.go,$(FILES))
LINT_PYTHON = $(filter %.py,$(FILES))
LINT_TYPED = $(filter user/%,$(LINT_PYTHON))
LINT_SHELL = $(sort $(filter %.sh %.bash %.bats,$(FILES)) \
	$(shell grep -lIsE '^.!/(usr/)?bin/(env )?(ba)?sh$$' /dev/null \
		$(filter-out $(addprefix %,$(suffix $(FILES))),$(FILES))))

.PHONY: lint lint-all lint-format lint-shell lint-go lint-python

lint:
	$(Q)$(MAKE) $(SUBMAKE_FLAGS) --keep-going --output-sync lint-all

lint-all: lint-format lint-shell lint-go lint-python $(addprefix tidy/,$(filter %.c,$(FILES)))

lint-format:
	$(Q)$(if $(LINT_C),clang-format-22 --dry-run --Werror $(LINT_C))

lint-shell:
	$(Q)$(if $(LINT_SHELL),shellcheck --external-sources --source-path=SCRIPTDIR $(LINT_SHELL))
	$(Q)tests/scripts/lint_assertions.py $(filter tests/e2e/%,$(LINT_SHELL))

lint-go:
	$(Q)$(if $(LINT_GO),! gofmt -d $(LINT_GO) 2>&1 | grep .)
	$(Q)for folder in $(sort $(dir $(LINT_GO))); do (cd $$folder && go vet $$([ -e go.mod ] && echo . || echo ./*.go)) || exit; done

lint-python:
	$(Q)$(if $(LINT_PYTHON),flake8 --max-line-length 100 $(LINT_PYTHON))
	$(Q)$(if $(LINT_TYPED),mypy --strict --cache-dir $(BUILD)/mypy $(LINT_TYPED))

# Without carets clang does not count aloud the warnings that it hid in system headers.
# The analyzer gets its shallow mode's steps: its default more than doubles the time of the lint.
TIDY = clang-tidy-22 --quiet $< -- -fno-caret-diagnostics \
	-Xclang -analyzer-config -Xclang max-nodes=75000

tidy/bpf/%.c: bpf/%.c
	$(call say,TIDY,$<)
	$(Q)$(TIDY) $(BPF_CFLAGS)

tidy/%.c: %.c | $(SKELETON)
	$(call say,TIDY,$<)
	$(Q)$(TIDY) -std=gnu23 $(WARNINGS) $(USER_CPPFLAGS) -Iuser/lib $(TIDY_CPPFLAGS)
