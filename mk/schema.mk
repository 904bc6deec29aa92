# Compiles a folder's NNN_*.sql in, as C strings in the order of their numbers.
migrations_in = $(sort $(wildcard $(1)/[0-9][0-9][0-9]_*.sql))

$(BUILD)/generated/migrations.inc: $(call migrations_in,schema)
$(BUILD)/generated/postgresql_migrations.inc: $(call migrations_in,schema/postgresql)
$(BUILD)/generated/migrations.inc $(BUILD)/generated/postgresql_migrations.inc: mk/schema.mk
	@mkdir -p $(@D)
	for file in $(filter %.sql,$^); do sed 's/[\\"]/\\&/g; s/.*/"&\\n"/' $$file && echo ,; done > $@

$(BUILD)/obj/daemon/store/sql_migrations.o: $(BUILD)/generated/migrations.inc
$(BUILD)/obj/daemon/store/postgres/schema.o: $(BUILD)/generated/postgresql_migrations.inc
