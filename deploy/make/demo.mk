DEMO_PROGRAM := $(BUILD)/demo/leaky

$(DEMO_PROGRAM): deploy/demo/leaky.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 -g $(OS_CPPFLAGS) $(WARNINGS) -o $@ $<

.PHONY: demo
demo:
	$(if $(WITHOUT_RECORDER),$(error The demo uses the recorder, which needs glibc; `make` builds everything else))
	deploy/install-deps.sh build
	$(MAKE) --no-print-directory -j$(JOBS) all $(DEMO_PROGRAM)
	deploy/demo/run.sh $(BUILD)

test-programs: $(DEMO_PROGRAM)
