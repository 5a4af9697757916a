"""The dtypes of OpenCL's vector types, such as ``float4``.

Lanes are the fields ``x``, ``y``, ``z`` and ``w``, or ``s0`` to ``sf`` in wider vectors. As on the
device, three lanes take the room of four.
"""

from pyocl._dtypes import vector_dtypes as _vectors

char2, char3, char4, char8, char16 = _vectors("char")
uchar2, uchar3, uchar4, uchar8, uchar16 = _vectors("uchar")
short2, short3, short4, short8, short16 = _vectors("short")
ushort2, ushort3, ushort4, ushort8, ushort16 = _vectors("ushort")
int2, int3, int4, int8, int16 = _vectors("int")
uint2, uint3, uint4, uint8, uint16 = _vectors("uint")
long2, long3, long4, long8, long16 = _vectors("long")
ulong2, ulong3, ulong4, ulong8, ulong16 = _vectors("ulong")
half2, half3, half4, half8, half16 = _vectors("half")
float2, float3, float4, float8, float16 = _vectors("float")
double2, double3, double4, double8, double16 = _vectors("double")
