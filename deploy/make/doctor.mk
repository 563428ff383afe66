# The child that `vmagent doctor` examines. It is never sanitized, since that would replace its allocator.

PATIENT := $(BUILD)/lib/vmsnap/vmsnap-patient
all: $(PATIENT)

$(PATIENT): agent/doctor/patient/main.c agent/doctor/truth.h
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) -O1 -rdynamic -o $@ $< -lpthread
