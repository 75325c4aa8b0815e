-- Plays slurmctld: submit.lua SCRIPT JOB PARTITION, the last two as Lua fields. Prints messages, then the job.
slurm = { SUCCESS = 0, NO_VAL = 4294967294, }
function slurm.log_info(...)
    local line = string.format(...)
    assert(line:find("^loadvane: would"), line)
    print("log: " .. line)
end
function slurm.log_user(...) print(string.format(...)) end

local function fields(defaults, text) return assert((loadstring or load)("return {" .. defaults .. text .. "}"))() end
local job = fields("name = 'a|b', user_name = 'ann', min_cpus = 2, time_limit = slurm.NO_VAL, ", arg[2])
local partition = fields("flag_default = 1, max_time = 4294967295, ", arg[3])
dofile(arg[1])
assert(slurm_job_submit(job, { main = partition }, 1000) == slurm.SUCCESS)
if job.admin_comment then print(" [" .. job.admin_comment .. "]") end
print(job.time_limit ~= slurm.NO_VAL and job.time_limit or nil, job.min_mem_per_node, job.min_mem_per_cpu)
