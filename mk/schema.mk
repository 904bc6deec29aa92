# Compiles schema/NNN_*.sql in, as C strings in the order of their numbers.
MIGRATIONS := $(sort $(wildcard schema/[0-9][0-9][0-9]_*.sql))

$(BUILD)/generated/migrations.inc: $(MIGRATIONS) mk/schema.mk
	@mkdir -p $(@D)
	for file in $(MIGRATIONS); do sed 's/[\\"]/\\&/g; s/.*/"&\\n"/' $$file && echo ,; done > $@

$(BUILD)/obj/daemon/store/sql_migrations.o: $(BUILD)/generated/migrations.inc
