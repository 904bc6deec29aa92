# The program through which tests/e2e/test_allocation.py makes the library's allocations fail.
STARVED_CALLS := malloc calloc realloc aligned_alloc strdup strndup asprintf vasprintf fopen \
                 socket eventfd pthread_create

test-programs: $(BUILD)/tests/e2e/starved

$(BUILD)/tests/e2e/starved: $(call objects,tests/e2e/starved) $(LIBRARY_PARTS)
	@mkdir -p $(@D)
	$(LINK) $(STARVED_CALLS:%=-Wl,--wrap=%) $^ -o $@
