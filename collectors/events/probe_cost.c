#include "collectors/events/probe_cost.h"
struct probe_costs *probe_costs_new(struct capture *capture){return NULL;}
void probe_costs_free(struct probe_costs *costs){}
uint64_t probe_costs_add(struct probe_costs *costs, unsigned index, uint64_t hits, uint64_t capture_time){return capture_time;}
void probe_costs_judge(struct probe_costs *costs, bool is_last){}
