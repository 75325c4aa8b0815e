-- Advises submitters from the table that `loadvane jobs serve --slurm.table` keeps. See docs/slurm.md.
-- It never rejects a job or changes a figure that the user gave, and whatever goes wrong leaves the job as it was.

local TABLE = "/var/lib/loadvane-slurm/advice.tsv"
local FILL_IN = false -- true also sets a missing --time or --mem
local DRY_RUN = false -- true only writes to slurmctld's log what it would have set or suggested

local STALE_SECONDS = 7 * 86400
local WASTEFUL = 3 -- a user's own request draws advice when it is this many times ours
local FIELDS = { "runs", "cpus", "tasks", "minutes", "mebibytes", "fill_minutes", "fill_mebibytes" }
local ROW = "^" .. string.rep("\t(%d+)", #FIELDS) .. "\n"

local function escape(text)
    return (text:gsub("[^A-Za-z0-9_.-]", function(char) return string.format("%%%02X", char:byte()) end))
end

-- `sample_*` for `sample_0101`: the rule of loadvane/jobs/families.py.
local function family_of(name)
    if name:match("^%d%d?%d?%d?%d?%d?$") or name:match("^user%-%d%d?%d?%d?%d?%d?$") then return name end
    local uuid = ("xxxxxxxx%-xxxx%-xxxx%-xxxx%-xxxxxxxxxxxx"):gsub("x", "[0-9a-f]")
    local family, joined = name:gsub(uuid, "*"):gsub("[A-Za-z0-9]+", function(word)
        if word:match("^%d+$") or (#word >= 6 and word:match("^[0-9a-f]+$") and word:match("%d")) then return "*" end
        return (word:gsub("%d%d%d+", "*"))
    end)
    repeat family, joined = family:gsub("%*[-_.: ]?%*", "*") until joined == 0
    return family
end

-- The jobs of Snakemake and Nextflow are known by their rule or process.
local function application_of(job)
    local rule = (job.comment or ""):match("^rule_(.-)_wildcards") or (job.comment or ""):match("^rule_([%w_]+)$")
    return rule or job.name:match("^nf%-(.-)_%(") or job.name:match("^nf%-([%w_]+)$") or job.name
end

-- slurmctld holds its locks while this runs, so the table is searched as text rather than parsed.
local function look_up(user, name)
    local file = io.open(TABLE, "rb")
    if not file then return nil end
    local content = file:read("*a") or ""
    file:close()
    local written = tonumber(content:match("^loadvane%-slurm%-table 1 (%d+)\n"))
    if not written or content:sub(-5) ~= "\nend\n" or os.time() - written > STALE_SECONDS then return nil end
    local function row_of(application)
        return select(2, content:find("\n" .. escape(user) .. "\t" .. escape(application) .. "\t", 1, true))
    end
    local last = row_of(name) or row_of(family_of(name))
    if not last then return nil end
    local row = {}
    for index, figure in ipairs({ content:match(ROW, last) }) do
        if #figure > 9 then return nil end
        row[FIELDS[index]] = tonumber(figure)
    end
    return row.runs and row or nil
end

local function given(value)
    return value ~= nil and value ~= slurm.NO_VAL
end

-- The figures hold for as many CPUs as before. Slurm rounds an odd count up to a whole core.
local function same_shape(job, row)
    local cpus = given(job.min_cpus) and job.min_cpus or 1
    return cpus == row.cpus or cpus + cpus % 2 == row.cpus
end

local function has_gpus(job)
    for _, field in ipairs({ "tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task" }) do
        if (job[field] or ""):find("gpu", 1, true) then return true end
    end
    return false
end

local function within_limits(job, partitions, row)
    local minutes, mebibytes, found = row.fill_minutes, row.fill_mebibytes, false
    local function cap(limit, share)
        if limit and limit > 0 then mebibytes = math.min(mebibytes, math.floor(limit * share)) end
    end
    for name, partition in pairs(partitions) do
        local asked = job.partition and ("," .. job.partition .. ","):find("," .. name .. ",", 1, true)
        if asked or (not job.partition and partition.flag_default == 1) then
            found = true
            minutes = math.min(minutes, partition.max_time)
            cap(partition.max_mem_per_node, row.tasks > 1 and 1 / row.cpus or 1)
            cap(partition.max_mem_per_cpu, row.tasks > 1 and 1 or job.min_cpus)
        end
    end
    if not found then return 0, 0 end
    return minutes, mebibytes
end

local function advise(job, partitions)
    local row = job.user_name and job.name and look_up(job.user_name, application_of(job))
    if not row or not same_shape(job, row) then return end
    -- As in `loadvane jobs advise`: the log may miss memory, steps may have their own, and a job may watch its limit.
    local script = job.script or ""
    local unseen = job.acctg_freq or script:find("/dev/shm", 1, true) or script:find("-Xmx", 1, true)
    if unseen or script:find("srun[^\n]*%-%-mem[=%s-]") then row.mebibytes, row.fill_mebibytes = 0, 0 end
    if script:find("--signal", 1, true) then row.minutes, row.fill_minutes = 0, 0 end
    local minutes, mebibytes = 0, 0
    -- The table does not say on how many GPUs its figures hold.
    if FILL_IN and not has_gpus(job) then minutes, mebibytes = within_limits(job, partitions, row) end

    local field, flag = "min_mem_per_node", "--mem"
    if row.tasks > 1 then field, flag = "min_mem_per_cpu", "--mem-per-cpu" end
    local has_time = given(job.time_limit) or given(job.time_min)
    -- An exclusive job has asked for the whole node, and --mem-per-gpu may not be mixed with the other two.
    local has_memory = job.min_mem_per_node or job.min_mem_per_cpu or job.mem_per_tres or job.shared == 0

    local set, suggested, values, marks = {}, {}, {}, {}
    if not has_time and minutes > 0 then
        values.time_limit = minutes
        table.insert(marks, "time")
        table.insert(set, string.format("--time=%d", minutes))
    elseif row.minutes > 0 and job.time_limit > WASTEFUL * row.minutes then -- NO_VAL is above any request
        table.insert(suggested, string.format("--time=%d", row.minutes))
    end
    if not has_memory and mebibytes > 0 then
        values[field] = mebibytes
        table.insert(marks, "mem")
        table.insert(set, string.format("%s=%dM", flag, mebibytes))
    elseif row.mebibytes > 0 and (not has_memory or (job[field] or 0) > WASTEFUL * row.mebibytes) then
        table.insert(suggested, string.format("%s=%dM", flag, row.mebibytes))
    end

    local actions = {}
    if #set > 0 then table.insert(actions, "set " .. table.concat(set, " ")) end
    if #suggested > 0 then table.insert(actions, (DRY_RUN and "suggest " or "suggests ") .. table.concat(suggested, " ")) end
    if #actions == 0 then return end
    if DRY_RUN then
        slurm.log_info("loadvane: would %s for user=%s name=%s runs=%d",
            table.concat(actions, " and "), escape(job.user_name), escape(job.name), row.runs)
        return
    end
    for name, value in pairs(values) do job[name] = value end
    if #marks > 0 then -- the sidecar reads this from sacct, and counts the kills among such jobs
        local mark = "loadvane-filled-in=" .. table.concat(marks, "+")
        job.admin_comment = job.admin_comment and job.admin_comment .. " " .. mark or mark
    end
    slurm.log_user("Loadvane %s, from your %d earlier run(s) of this name, on %d CPU(s)",
        table.concat(actions, " and "), row.runs, row.cpus)
end

function slurm_job_submit(job_desc, part_list, submit_uid)
    local worked, cause = pcall(advise, job_desc, part_list)
    if not worked then slurm.log_info("loadvane: %s", tostring(cause)) end
    return slurm.SUCCESS
end

function slurm_job_modify(job_desc, job_rec, part_list, modify_uid)
    return slurm.SUCCESS
end
