/* The native method of Callback.java. */
#include <jni.h>

void Java_Callback_descend(JNIEnv *java, jclass class, jint depth);

void Java_Callback_descend(JNIEnv *java, jclass class, jint depth)
{
	jmethodID back = (*java)->GetStaticMethodID(java, class, "back", "(I)V");
	(*java)->CallStaticVoidMethod(java, class, back, depth);
	(*java)->ExceptionCheck(java);
}
