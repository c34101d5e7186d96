// A Vulkan layer that presents Mesa's software device as a discrete card, which tests can crowd and break.
//
// Every process that loads it maps the file that INGLENOOK_TEST_CARD names. support/breakable_card.py is its other side.

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vulkan/vk_layer.h>
#include <vulkan/vulkan.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace {

using Count = std::atomic<int64_t>;

struct Holder {
    Count process;
    Count bytes;
};

struct Card {
    Count  size_bytes;
    Count  others_bytes;           // what "another program" holds
    Count  is_hollow;              // commands are dropped, so that a large model takes neither time nor RAM
    Count  victim;                 // the process that the next two count for
    Count  allocations_to_failure; // 0 for never
    Count  submissions_to_loss;    // 0 for never
    Count  refused_allocations;
    Count  losses;
    Count  integrated_devices;     // logical devices that the victim has made on the integrated GPU
    Holder holders[256];
};

Card & card() {
    static Card * mapped = static_cast<Card *>(
        mmap(nullptr, sizeof(Card), PROT_READ | PROT_WRITE, MAP_SHARED, open(getenv("INGLENOOK_TEST_CARD"), O_RDWR), 0));
    return *mapped;
}

bool is_alive(int64_t process) {
    return process && kill(process, 0) == 0;
}

Count & own_bytes() {
    static Holder * own = []() -> Holder * {
        for (Holder & holder : card().holders) {
            int64_t last = holder.process;
            if (!is_alive(last)) {
                holder.bytes = 0;
                if (holder.process.compare_exchange_strong(last, getpid())) {
                    return &holder;
                }
            }
        }
        abort();
    }();
    return own->bytes;
}

int64_t free_bytes() {
    int64_t left = card().size_bytes - card().others_bytes;
    for (Holder & holder : card().holders) {
        left -= is_alive(holder.process) ? holder.bytes.load() : 0;
    }
    return std::max<int64_t>(left, 0);
}

bool is_due(Count & countdown) {
    return card().victim == getpid() && countdown > 0 && --countdown == 0;
}

// A device and its queues begin with the same pointer, which the loader puts there.
void * key_of(void * handle) {
    return *static_cast<void **>(handle);
}

std::mutex                        mutex;  // guards the three below
std::map<VkDeviceMemory, int64_t> card_allocations;
std::map<void *, VkDevice>        devices;
std::set<void *>                  lost_devices;

VkInstance                instance;
VkPhysicalDevice          integrated;  // the first, if the loader lists two
PFN_vkGetInstanceProcAddr next_of_instance;
PFN_vkGetDeviceProcAddr   next_of_device;
// They are looked up while the instance is made. Later, the loader would give this layer's own.
std::map<std::string, PFN_vkVoidFunction> instance_functions;

#define OF_INSTANCE(name) reinterpret_cast<PFN_vk##name>(instance_functions.at("vk" #name))
#define OF_DEVICE(name)   reinterpret_cast<PFN_vk##name>(device_function("vk" #name))

// Every device is Mesa's, so they all have the same functions.
PFN_vkVoidFunction device_function(const char * name) {
    const std::lock_guard<std::mutex> lock(mutex);
    return next_of_device(devices.begin()->second, name);
}

bool is_lost(void * handle) {
    const std::lock_guard<std::mutex> lock(mutex);
    return lost_devices.count(key_of(handle));
}

template <typename Found> Found * find_in_chain(const void * start, VkStructureType type) {
    auto * link = static_cast<const VkBaseInStructure *>(start);
    while (link && link->sType != type) {
        link = link->pNext;
    }
    return reinterpret_cast<Found *>(const_cast<VkBaseInStructure *>(link));
}

template <typename Info> Info * layer_link(const void * start, VkStructureType type) {
    Info * info = find_in_chain<Info>(start, type);
    return info->function == VK_LAYER_LINK_INFO ? info : layer_link<Info>(info->pNext, type);
}

VkResult CreateInstance(const VkInstanceCreateInfo * info, const VkAllocationCallbacks * allocator, VkInstance * made) {
    auto * link = layer_link<VkLayerInstanceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    next_of_instance   = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    const auto     create = reinterpret_cast<PFN_vkCreateInstance>(next_of_instance(nullptr, "vkCreateInstance"));
    const VkResult result = create(info, allocator, made);
    instance              = *made;
    for (const char * name : { "vkEnumeratePhysicalDevices", "vkEnumerateDeviceExtensionProperties", "vkCreateDevice",
                               "vkGetPhysicalDeviceProperties", "vkGetPhysicalDeviceProperties2" }) {
        instance_functions[name] = next_of_instance(instance, name);
    }
    return result;
}

VkResult EnumeratePhysicalDevices(VkInstance, uint32_t * count, VkPhysicalDevice * found) {
    const VkResult result = OF_INSTANCE(EnumeratePhysicalDevices)(instance, count, found);
    if (found && *count > 1) {
        integrated = found[0];
    }
    return result;
}

VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice physical, const char * layer, uint32_t * count,
                                            VkExtensionProperties * found) {
    const VkResult result = OF_INSTANCE(EnumerateDeviceExtensionProperties)(physical, layer, count, found);
    for (uint32_t at = 0; found && at < *count; at++) {  // a card cannot use the host's memory as its own
        if (!strcmp(found[at].extensionName, VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME)) {
            found[at] = { VK_EXT_MEMORY_BUDGET_EXTENSION_NAME, 1 };
        }
    }
    return result;
}

void describe(VkPhysicalDevice physical, VkPhysicalDeviceProperties & properties) {
    const bool is_card    = physical != integrated;
    properties.deviceType = is_card ? VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU : VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    // The planner knows these names' speeds, and so takes them for faster than the CPU.
    strcpy(properties.deviceName, is_card ? "Test card as RTX 4060" : "Test GPU as Radeon 780M");
    properties.limits.maxStorageBufferRange = UINT32_MAX;  // as on a card; Mesa's limit would keep large tensors off it
}

void GetPhysicalDeviceProperties(VkPhysicalDevice physical, VkPhysicalDeviceProperties * properties) {
    OF_INSTANCE(GetPhysicalDeviceProperties)(physical, properties);
    describe(physical, *properties);
}

void GetPhysicalDeviceProperties2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 * properties) {
    OF_INSTANCE(GetPhysicalDeviceProperties2)(physical, properties);
    describe(physical, properties->properties);
    if (auto * id = find_in_chain<VkPhysicalDeviceIDProperties>(properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES)) {
        id->deviceUUID[0] = physical == integrated;
    }
}

constexpr uint32_t     ON_CARD = 0, IN_HOST = 1;
constexpr VkDeviceSize HOST_BYTES = VkDeviceSize(16) << 30;

void GetPhysicalDeviceMemoryProperties(VkPhysicalDevice, VkPhysicalDeviceMemoryProperties * memory) {
    constexpr VkMemoryPropertyFlags in_host =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    memory->memoryHeapCount = memory->memoryTypeCount = 2;
    memory->memoryHeaps[ON_CARD] = { VkDeviceSize(card().size_bytes), VK_MEMORY_HEAP_DEVICE_LOCAL_BIT };
    memory->memoryHeaps[IN_HOST] = { HOST_BYTES, 0 };
    memory->memoryTypes[ON_CARD] = { VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, ON_CARD };
    memory->memoryTypes[IN_HOST] = { in_host, IN_HOST };
}

void GetPhysicalDeviceMemoryProperties2(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties2 * memory) {
    GetPhysicalDeviceMemoryProperties(physical, &memory->memoryProperties);
    if (auto * budget = find_in_chain<VkPhysicalDeviceMemoryBudgetPropertiesEXT>(
            memory, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT)) {
        budget->heapUsage[ON_CARD]  = own_bytes();
        budget->heapBudget[ON_CARD] = own_bytes() + free_bytes();
        budget->heapUsage[IN_HOST]  = 0;
        budget->heapBudget[IN_HOST] = HOST_BYTES;
    }
}

VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo * info, const VkAllocationCallbacks * allocator,
                      VkDevice * made) {
    auto * link    = layer_link<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    next_of_device = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;

    std::vector<const char *> extensions;
    std::copy_if(info->ppEnabledExtensionNames, info->ppEnabledExtensionNames + info->enabledExtensionCount,
                 std::back_inserter(extensions),
                 [](const char * name) { return strcmp(name, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME) != 0; });
    VkDeviceCreateInfo own      = *info;
    own.enabledExtensionCount   = extensions.size();
    own.ppEnabledExtensionNames = extensions.data();
    const VkResult result       = OF_INSTANCE(CreateDevice)(physical, &own, allocator, made);
    if (result == VK_SUCCESS) {
        const std::lock_guard<std::mutex> lock(mutex);
        devices[key_of(*made)] = *made;
        card().integrated_devices += physical == integrated && card().victim == getpid();
    }
    return result;
}

void GetBufferMemoryRequirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements * needs) {
    OF_DEVICE(GetBufferMemoryRequirements)(device, buffer, needs);
    needs->memoryTypeBits = 1 << ON_CARD | 1 << IN_HOST;
}

VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo * info, const VkAllocationCallbacks * allocator,
                        VkDeviceMemory * made) {
    const bool    is_on_card = info->memoryTypeIndex == ON_CARD;
    const int64_t size       = info->allocationSize;
    if (is_due(card().allocations_to_failure) || (is_on_card && size > free_bytes())) {
        card().refused_allocations++;
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    VkMemoryAllocateInfo own = *info;
    own.memoryTypeIndex      = 0;  // Mesa has no other
    const VkResult result    = OF_DEVICE(AllocateMemory)(device, &own, allocator, made);
    if (result == VK_SUCCESS && is_on_card) {
        const std::lock_guard<std::mutex> lock(mutex);
        card_allocations[*made] = size;
        own_bytes() += size;
    }
    return result;
}

void FreeMemory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks * allocator) {
    {
        const std::lock_guard<std::mutex> lock(mutex);
        if (auto allocation = card_allocations.extract(memory)) {
            own_bytes() -= allocation.mapped();
        }
    }
    OF_DEVICE(FreeMemory)(device, memory, allocator);
}

// The work is dropped, and the loss shows only at the next call, as it does when a card hangs.
VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo * work, VkFence fence) {
    if (is_lost(queue)) {
        return VK_ERROR_DEVICE_LOST;
    }
    if (!is_due(card().submissions_to_loss)) {
        return OF_DEVICE(QueueSubmit)(queue, count, work, fence);
    }
    OF_DEVICE(QueueWaitIdle)(queue);  // a lost device touches no memory any more
    const std::lock_guard<std::mutex> lock(mutex);
    lost_devices.insert(key_of(queue));
    card().losses++;
    return VK_SUCCESS;
}

VkResult GetFenceStatus(VkDevice device, VkFence fence) {
    return is_lost(device) ? VK_ERROR_DEVICE_LOST : OF_DEVICE(GetFenceStatus)(device, fence);
}

VkResult WaitForFences(VkDevice device, uint32_t count, const VkFence * fences, VkBool32 for_all, uint64_t timeout) {
    return is_lost(device) ? VK_ERROR_DEVICE_LOST : OF_DEVICE(WaitForFences)(device, count, fences, for_all, timeout);
}

VkResult WaitSemaphores(VkDevice device, const VkSemaphoreWaitInfo * info, uint64_t timeout) {
    return is_lost(device) ? VK_ERROR_DEVICE_LOST : OF_DEVICE(WaitSemaphores)(device, info, timeout);
}

void CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    if (!card().is_hollow) {
        OF_DEVICE(CmdDispatch)(commands, x, y, z);
    }
}

void CmdBindPipeline(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipeline pipeline) {
    if (!card().is_hollow) {
        OF_DEVICE(CmdBindPipeline)(commands, point, pipeline);
    }
}

void CmdCopyBuffer(VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t count, const VkBufferCopy * regions) {
    if (!card().is_hollow) {
        OF_DEVICE(CmdCopyBuffer)(commands, from, to, count, regions);
    } else if (count == 1 && regions->size <= 1 << 20) {  // the CPU must find valid indexes in what it reads back
        OF_DEVICE(CmdFillBuffer)(commands, to, regions->dstOffset & ~3ull, regions->size & ~3ull, 0);
    }
}

void CmdFillBuffer(VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize offset, VkDeviceSize size, uint32_t value) {
    if (!card().is_hollow) {
        OF_DEVICE(CmdFillBuffer)(commands, buffer, offset, size, value);
    }
}

PFN_vkVoidFunction GetInstanceProcAddr(VkInstance, const char *);
PFN_vkVoidFunction GetDeviceProcAddr(VkDevice, const char *);

#define OURS(function)                                          \
    if (!strcmp(name, "vk" #function)) {                        \
        return reinterpret_cast<PFN_vkVoidFunction>(function);  \
    }

PFN_vkVoidFunction own_device_function(const char * name) {
    OURS(GetDeviceProcAddr) OURS(GetBufferMemoryRequirements) OURS(AllocateMemory) OURS(FreeMemory) OURS(QueueSubmit)
    OURS(GetFenceStatus) OURS(WaitForFences) OURS(WaitSemaphores)
    OURS(CmdDispatch) OURS(CmdBindPipeline) OURS(CmdCopyBuffer) OURS(CmdFillBuffer)
    return nullptr;
}

PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char * name) {
    const PFN_vkVoidFunction own = own_device_function(name);
    return own ? own : next_of_device(device, name);
}

PFN_vkVoidFunction GetInstanceProcAddr(VkInstance asked, const char * name) {
    OURS(GetInstanceProcAddr) OURS(CreateInstance) OURS(CreateDevice) OURS(EnumeratePhysicalDevices)
    OURS(EnumerateDeviceExtensionProperties) OURS(GetPhysicalDeviceProperties) OURS(GetPhysicalDeviceProperties2)
    OURS(GetPhysicalDeviceMemoryProperties) OURS(GetPhysicalDeviceMemoryProperties2)
    const PFN_vkVoidFunction own = own_device_function(name);
    return own ? own : next_of_instance ? next_of_instance(asked, name) : nullptr;
}

}  // namespace

extern "C" VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface * agreed) {
    agreed->loaderLayerInterfaceVersion  = 2;
    agreed->pfnGetInstanceProcAddr       = GetInstanceProcAddr;
    agreed->pfnGetDeviceProcAddr         = GetDeviceProcAddr;
    agreed->pfnGetPhysicalDeviceProcAddr = nullptr;
    return VK_SUCCESS;
}
