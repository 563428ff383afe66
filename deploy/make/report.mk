# The report's page is embedded in vmclient.
#
#   make test-report    check its scripts with tsc and ESLint, and drive it in headless Chromium

REPORT_PAGE := $(GENERATED)/report_page
REPORT_TOOLS := tests/report/node_modules/.package-lock.json

$(BUILD)/obj/viewer.a: $(REPORT_PAGE).o
$(REPORT_PAGE).o: $(REPORT_PAGE).c
$(REPORT_PAGE).c: viewer/report/embed.sh $(wildcard viewer/report/page/*)
	@mkdir -p $(@D)
	viewer/report/embed.sh >$@

$(REPORT_TOOLS): tests/report/package-lock.json
	cd tests/report && npm ci --no-audit --no-fund --ignore-scripts

.PHONY: report-tools test-report
report-tools:
	deploy/install-deps.sh browser
	$(MAKE) --no-print-directory $(REPORT_TOOLS)

test-report: report-tools
	$(MAKE) --no-print-directory -j$(JOBS) all $(BUILD)/tests/bench/workloads/leakd $(BUILD)/tests/targets/reuser \
		$(BUILD)/tests/targets/two_lines
	tests/report/node_modules/.bin/tsc -p tests/report
	tests/report/node_modules/.bin/eslint -c tests/report/eslint.config.js viewer/report tests/report
	BUILD='$(abspath $(BUILD))' node --test tests/report/views.test.js
