# Rewrites the schema and the manual's tables, in docs/ or in REPORT_DOCS, from fields.txt.
REPORT_DOCS ?= docs
describe_report = awk -v as=$(1) -f user/report/fields.awk user/report/fields.txt

.PHONY: report-docs
report-docs:
	$(Q)schema=$$($(call describe_report,schema)) && \
		printf '%s\n' "$$schema" >$(REPORT_DOCS)/report.schema.json
	$(Q)page=$$(sed '/^<!-- The rest is made/q' docs/report.md; \
		$(call describe_report,markdown)) && printf '%s\n' "$$page" >$(REPORT_DOCS)/report.md
